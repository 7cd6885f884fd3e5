-- | A dependency with a leak of its own.
module Tally (count) where

import Data.IORef

count :: IORef Integer -> Integer -> IO ()
count total n = modifyIORef total (+ n)
{-# NOINLINE count #-}
