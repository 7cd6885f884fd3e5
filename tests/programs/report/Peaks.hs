{-# LANGUAGE BangPatterns #-}

-- | Holds a list of 40 bytes an element for a moment. It prints the runtime's own maximum residency
-- if it is run with +RTS -T.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Data.IORef
import GHC.Stats
import System.Environment (getArgs)
import System.IO
import System.Mem (performMajorGC)

data Orders = None | Order {amount :: !Int, price :: !Int, tax :: !Int, rest :: !Orders}

{-# NOINLINE spike #-}
spike :: IO () -> Int -> IO ()
spike atTop size = do
  orders <- newIORef None
  forM_ [1 .. size] $ \n -> modifyIORef' orders (Order n n n)
  atTop
  readIORef orders >>= \all' -> when (total 0 all' < 0) (fail "overflow")
  where
    total !sum' None = sum'
    total !sum' order = total (sum' + amount order + price order + tax order) (rest order)

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  mode : numbers <- getArgs
  case (mode, map read numbers) of
    ("spike", [size]) -> threadDelay 300000 >> spike (pure ()) size >> performMajorGC
    ("churn", [size, times]) -> forM_ [1 .. times] $ \n -> spike (pure ()) (size + n)
    ("past", [size]) -> spike performMajorGC size >> performMajorGC >> residency >> void isEOF
    _ -> fail "unknown mode"
  where
    residency = getRTSStats >>= print . max_live_bytes
