{-# LANGUAGE BangPatterns #-}

-- | A program that is easy to harm or hard to follow, in the way that its first argument picks.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Foreign.C
import Foreign.StablePtr
import System.Environment (getArgs)
import System.Exit
import System.IO
import System.Posix hiding (usleep)
import System.Process (callProcess, system)

foreign import ccall safe transfer :: CInt -> CInt -> CInt -> CInt -> IO CLong
foreign import ccall safe randomBytes :: CInt -> IO CLong
foreign import ccall safe connectUntilTimeout :: IO CLong
foreign import ccall safe readTerminal :: IO CLong
foreign import ccall safe usleep :: CUInt -> IO CInt
foreign import ccall unsafe installFilter :: IO ()
foreign import ccall unsafe becomeUndumpable :: IO ()

-- | Keeps 8 MB for the rest of the run.
keepTable :: IO ()
keepTable = evaluate (Map.fromDistinctAscList [(n, n * 3) | n <- [1 .. 100000 :: Int]])
  >>= void . newStablePtr

churn :: Int -> IO ()
churn n = void (evaluate (length (show [n .. n + 20000])))

-- | Adds to a table at an even pace for some three seconds, and keeps it to the end.
leak :: IO ()
leak = do
  table <- newIORef Map.empty
  forM_ [1 .. 300] $ \n -> do
    forM_ [1 .. 1000 :: Int] $ \ !i -> modifyIORef' table (Map.insert (n * 1000 + i) i)
    threadDelay 10000
  readIORef table >>= print . Map.size

together :: [IO CLong] -> IO ()
together calls = do
  results <- forM calls $ \call -> do
    result <- newEmptyMVar
    result <$ forkIO (call >>= putMVar result)
  mapM takeMVar results >>= print

ready :: IO ()
ready = putStrLn "ready"

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  arguments <- getArgs
  case arguments of
    ["blocks", load] -> do
      keepTable >> ready
      when (load == "busy") (void (forkIO (mapM_ churn [1 ..])))
      together ([transfer kind 1 1 0 | kind <- [0 .. 5]] ++ [connectUntilTimeout, readTerminal])
    ["streams"] -> keepTable >> together (randomBytes 200 : [transfer k 200 0 0 | k <- [0 .. 5]])
    ["ignored"] -> ready >> together [transfer kind 1 8 28 | kind <- [0 .. 5]] -- SIGWINCH
    ["heeded"] -> do
      _ <- installHandler sigUSR1 (Catch (pure ())) Nothing
      transfer 0 1 1 sigUSR1 >>= print . (< 1000000)
    ["filtered"] -> do
      keepTable >> installFilter >> ready
      forM_ [1 .. 10] $ \n -> churn n >> usleep 150000
      putStrLn "done"
    ["filtered-at-exit"] -> keepTable >> putStrLn "done" >> installFilter
    ["spawns"] -> do
      keepTable
      codes <- forM [1 .. 400] $ \n -> churn n >> try (system "exit 0")
      print (length [() | Left problem <- codes, const True (problem :: IOException)])
    ["leak"] -> leak
    ["undumpable"] -> becomeUndumpable >> leak
    ["undumpable-child"] -> becomeUndumpable >> forkProcess leak >>= getProcessStatus True False
      >>= print
    ["daemon"] -> void (forkProcess (createSession >> void (forkProcess leak)))
    ["workers"] -> do
      keepTable >> ready
      _ <- isEOF
      replicateM_ 20 (forkProcess (pure ()) >>= getProcessStatus True False)
    "starts" : program : rest -> keepTable >> callProcess program rest
    ["user"] -> getEffectiveUserID >>= print
    _ -> die "unknown mode"
