{-# LANGUAGE BangPatterns #-}
-- | Builds closures and threads of known shapes, and passes them to libc's getpriority, where a
-- debugger can stop even in a stripped program. Then it collects, and calls that again, unsafely.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign hiding (void)
import GHC.Conc
import System.IO.Unsafe
import System.Mem

foreign import ccall safe "getpriority" exhibit :: Ptr Word -> Ptr (Ptr Word) -> IO ()
foreign import ccall unsafe "getpriority" exhibitWhileRunning :: Ptr Word -> Int -> IO ()
foreign import ccall "&stable_ptr_table" stableTable :: Ptr (Ptr Word)

data Colour = Red | Green
data Shape = Circle !Double Colour | Named String Shape
data Cell = Cell !Int Cell | End

add3 :: Int -> Int -> Int -> Int
add3 a b c = a + b + c
{-# NOINLINE add3 #-}

descend :: MVar () -> Int -> IO Int
descend gate 0 = 0 <$ readMVar gate
descend gate n = descend gate (n - 1) >>= \ !r -> pure (r + n)

start :: IO () -> IO ()
start action = do
  thread <- forkIO action
  let settle = threadStatus thread >>= \s -> when (s == ThreadRunning) (yield >> settle)
  settle

main :: IO ()
main = do
  n <- readIORef =<< newIORef (1000 :: Int)
  gate <- newEmptyMVar
  shared <- unsafeInterleaveIO (readMVar gate)
  replicateM_ 3 (start (evaluate shared))
  start (void (descend gate (100 * n)))
  unknown <- readIORef =<< newIORef add3
  partial <- evaluate (unknown n)
  let numbers = [n .. 1000 * n + 999]
      circle = n : (n + 1) : circle
      shape = Named (show n) (Circle (fromIntegral n / 16) Green)
  _ <- evaluate (sum numbers + sum (take 3 circle))
  cells <- foldM (\rest i -> evaluate (Cell i rest)) End [1 .. 5 * n]
  case shape of
    Named name inner -> evaluate (length (filter (> ' ') name)) >> void (evaluate inner)
    _ -> pure ()
  counter <- newIORef 0
  forM_ [1 .. 400 * n] $ \i -> modifyIORef counter (+ i)
  let hold x = fromIntegral . ptrToWordPtr . castStablePtrToPtr <$> newStablePtr x
  held <- newArray =<< sequence
    [hold shape, hold numbers, hold circle, hold partial, hold shared, hold cells, hold counter]
  performMajorGC
  exhibit held stableTable
  performMajorGC
  exhibitWhileRunning held 0
  putMVar gate ()
  putStrLn "done"
