{-# LANGUAGE BangPatterns #-}
-- | For each line of input, adds to a list by two callers, three to one, and leaves some threads.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign (newStablePtr)
import System.IO

entry :: Int -> [Int]
entry !n = [n .. n + 99]
{-# NOINLINE entry #-}

add :: IORef [[Int]] -> [Int] -> IO ()
add table xs = evaluate (sum xs) >> modifyIORef' table (xs :)

often, seldom :: IORef [[Int]] -> Int -> IO ()
often table n = add table (entry n)
seldom table n = add table (entry (n + 1))

wait :: MVar () -> MVar () -> IO ()
wait started gate = putMVar started () >> takeMVar gate >> putMVar gate ()

step :: IORef [[Int]] -> MVar () -> MVar () -> IO ()
step table started gate = do
  mapM_ (often table) [1000 .. 1299]
  mapM_ (seldom table) [1000 .. 1099]
  replicateM_ 500 (forkIO (wait started gate) >> takeMVar started)

main :: IO ()
main = do
  table <- newIORef []
  started <- newEmptyMVar
  gate <- newEmptyMVar
  _ <- newStablePtr table
  _ <- newStablePtr gate
  forever (putStrLn "ready" >> hFlush stdout >> getLine >> step table started gate)
