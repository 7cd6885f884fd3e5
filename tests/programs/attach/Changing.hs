{-# LANGUAGE BangPatterns #-}
{-# OPTIONS_GHC -fno-worker-wrapper #-}

-- | A large heap that changes all the time, and yet always has the same number of two constructors:
-- ENTRIES Payloads, each under a thunk or its value, and a hundredth as many Counts.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map.Lazy as Map
import System.Environment (getArgs)
import System.IO
import System.Mem (performMajorGC)

data Payload = Payload !Int !Int !Int
data Forced = Forced Payload Payload
data Count = Count !Int

payloadOf :: Int -> Payload
payloadOf n = Payload n n n
{-# NOINLINE payloadOf #-}

wrap :: Payload -> Forced
wrap payload = Forced payload payload
{-# NOINLINE wrap #-}

-- | With "majors", a major GC comes before any analysis could end. With "lazy", no thunk is forced.
main :: IO ()
main = do
  size : flags <- getArgs
  let entries = read size
      entry n = let !payload = payloadOf n in (n, wrap payload)
  table <- evaluate (Map.fromDistinctAscList (map entry [1 .. entries]))
  counts <- Map.fromDistinctAscList <$> forM [0 .. entries `div` 100 - 1] (\n -> (,) n <$> (newIORef $! Count n))
  done <- newIORef False
  _ <- forkIO (isEOF >> writeIORef done True)
  performMajorGC
  putStrLn "ready" >> hFlush stdout
  let loop !step = do
        forM_ [step .. step + 49] $ \n -> do
          unless (flags == ["lazy"]) $ void (evaluate (table Map.! (1 + n * 7919 `mod` entries)))
          writeIORef (counts Map.! (n * 31 `mod` Map.size counts)) $! Count n
        if flags == ["majors"] then performMajorGC >> threadDelay 5000 else threadDelay 500
        readIORef done >>= \stop -> unless stop (loop (step + 50))
  loop 0
  print (Map.size table + Map.size counts)
