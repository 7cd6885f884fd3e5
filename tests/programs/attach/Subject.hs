{-# LANGUAGE BangPatterns #-}

-- | One program with many ways to behave, picked by its first argument.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Data.List (foldl')
import qualified Data.Map.Strict as Map
import Foreign.C
import Foreign.Marshal.Alloc (allocaBytes)
import Foreign.Ptr
import Foreign.StablePtr
import System.Environment (getArgs, getExecutablePath)
import System.Exit
import System.IO
import System.Mem (performMajorGC, performMinorGC)
import System.Posix
import System.Process (readProcess)

foreign import ccall unsafe "_exit" exitAtOnce :: CInt -> IO ()
foreign import ccall unsafe "epoll_create1" epollCreate :: CInt -> IO CInt
foreign import ccall safe "epoll_wait" epollWait :: CInt -> Ptr () -> CInt -> CInt -> IO CInt
foreign import ccall unsafe "getrandom" getRandom :: Ptr () -> CSize -> CUInt -> IO CLong
foreign import ccall unsafe "waitpid" waitPid :: CInt -> Ptr CInt -> CInt -> IO CInt

table :: Int -> Map.Map Int Int
table size = Map.fromDistinctAscList [(key, key * 3) | key <- [1 .. size]]

-- | Keeps a table of 80 bytes an entry for the rest of the run.
keep :: Int -> IO ()
keep size = evaluate (table size) >>= void . newStablePtr

-- | Some milliseconds of allocation, with a result that depends on all of it.
churn :: Int -> Int
churn seed = Map.foldl' (+) 0 (foldl' add Map.empty [1 .. 8000])
  where add m n = Map.insertWith (+) ((n * 7919 + seed) `mod` 2003) (n * seed) m

work :: Int -> IO Int
work steps = foldM (\ !total step -> evaluate (total + churn step)) 0 [1 .. steps]

spin :: Int -> Int
spin !n = if n == 0 then 0 else spin (n * 6364136223846793005 + 2)

ready :: IO ()
ready = putStrLn "ready"

-- | Runs an action over and over until stdin has a line or ends.
untilInput :: IO a -> IO ()
untilInput action = do
  done <- newIORef False
  _ <- forkIO (isEOF >> writeIORef done True)
  let loop = action >> yield >> readIORef done >>= \stop -> unless stop loop
  loop

-- | Checks its own arithmetic, signals and children while it works, and says what it found.
checked :: IO ()
checked = do
  strays <- newIORef (0 :: Int)
  _ <- installHandler sigCHLD (Catch (atomicModifyIORef' strays (\n -> (n + 1, ())))) Nothing
  echo <- newEmptyMVar
  _ <- installHandler sigUSR1 (Catch (putMVar echo ())) Nothing
  keep 100000
  expected <- work 2
  two <- newIORef 2
  ready
  untilInput $ do
    result <- readIORef two >>= work
    when (result /= expected) (putStrLn "wrong result")
    getProcessID >>= signalProcess sigUSR1
    takeMVar echo
  readIORef strays >>= \count -> putStrLn ("SIGCHLD: " ++ show count)
  print expected

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  arguments <- getArgs
  case arguments of
    "arguments" : rest -> print rest
    ["work", steps] -> keep 100000 >> work (read steps) >>= print
    ["table", size, steps] -> keep (read size) >> performMajorGC >> work (read steps) >>= print
    ["majors", count] -> forM_ [1 .. read count] $ \n -> keep (n * 100) >> performMajorGC
    ["checked"] -> checked
    ["busy", size] -> keep (read size) >> ready >> untilInput (getProcessID >>= work . one)
    "idle" : size : _ ->
      keep (read size) >> performMinorGC >> ready >> isEOF >> putStrLn "done"
    ["setenv", name] -> do
      getLine >>= \text -> setEnv name (reverse text) True
      keep 1000 >> ready >> void isEOF
    ["spin"] -> keep 10000 >> ready >> getProcessID >>= print . spin . (+ 1) . (* 2) . fromIntegral
    ["transfers"] -> allocaBytes 1000000 $ \buffer ->
      ready >> untilInput (replicateM_ 20 (getRandom buffer 1000000 0) >> performMinorGC)
    ["cat"] -> getContents >>= putStr
    ["exit", code] -> keep 10000 >> exitWith (ExitFailure (read code))
    ["quit"] -> keep 10000 >> exitAtOnce 3
    ["crash"] -> keep 10000 >> raiseSignal sigSEGV
    ["grow"] -> forever (keep 10000)
    ["thrash", steps] -> thrash (read steps)
    ["status"] -> showStatus
    "exec" : rest -> do
      keep 200000 >> work 20 >>= print
      self <- getExecutablePath
      executeFile self False rest Nothing
    "exec-on-input" : program : rest -> ready >> isEOF >> executeFile program False rest Nothing
    ["fork"] -> do
      keep 100000
      forM_ [1 .. 5] $ \n -> do
        child <- forkProcess (work 3 >>= print >> exitWith (ExitFailure n))
        work 5 >> getProcessStatus True False child >>= print
    ["children"] -> do
      keep 100000
      forM_ [1 .. 10] $ \n -> work n >> readProcess "grep" ["SigBlk", "/proc/self/status"] ""
        >>= putStr
      waitPid (-1) nullPtr 1 >>= print
    ["capabilities"] -> do
      keep 100000
      forM_ [1, 3, 2, 4] $ \n -> do
        setNumCapabilities n
        results <- forM [1 .. n] $ \i -> do
          result <- newEmptyMVar
          result <$ forkOn i (work (10 + i) >>= putMVar result)
        mapM takeMVar results >>= print
    ["signals"] -> do
      forM_ [("INT", sigINT), ("TERM", sigTERM), ("USR1", sigUSR1), ("URG", sigURG)] $
        \(name, signal) -> installHandler signal (Catch (putStrLn name)) Nothing
      ready >> void isEOF
    ["many-calls"] -> replicateM_ 200000 getParentProcessID
    ["epoll"] -> do
      keep 100000
      poller <- epollCreate 0
      replicateM 3 (allocaBytes 64 $ \events -> epollWait poller events 1 200) >>= print
    _ -> die "unknown mode"
  where
    one pid = 1 + fromIntegral pid `mod` 2

-- | Leaks at one pace for each step of its work. The last steps each bring major GCs, as they do
-- near a heap limit.
thrash :: Int -> IO ()
thrash growingSteps = do
  leak <- newIORef []
  forM_ [1 .. 500] $ \step -> do
    when (step <= growingSteps) $
      forM_ [1 .. 1000 :: Int] $ \n -> let !item = n * step in modifyIORef' leak (item :)
    threadDelay 3000
    when (step > 440) (replicateM_ 3 performMajorGC)
  readIORef leak >>= print . length

-- | What a process inherits.
showStatus :: IO ()
showStatus = do
  status <- lines <$> readFile "/proc/self/status"
  mapM_ putStrLn [line | line <- status, take 6 line `elem` ["SigBlk", "SigIgn", "Umask:"]]
  getEnvironment >>= print
  readFile "/proc/self/limits" >>= putStr
  filterM (\fd -> fileExist ("/proc/self/fd/" ++ show fd)) [0 .. 40 :: Int] >>= print
