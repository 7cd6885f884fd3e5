{-# LANGUAGE BangPatterns, CPP, MagicHash, UnboxedTuples #-}
-- | Holds some of every kind of closure, block and root, and collects while it does.
--
-- Usage: Contents [ROUNDS]
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map as Map
import Foreign hiding (void)
import GHC.Compact
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..), unIO, unsafeInterleaveIO)
import System.Environment
import System.Mem
import System.Mem.StableName
import System.Mem.Weak

foreign import ccall "wrapper" wrap :: IO Int -> IO (FunPtr (IO Int))

-- | GHC's debugging runtime fails its own assertions over a throwTo that has to wait, and over the
-- times of a capability that was added. A build with -debug defines ASSERTING to do without both.
asserting :: Bool
#if defined(ASSERTING)
asserting = True
#else
asserting = False
#endif

-- | An action that uses a value, and so keeps it alive until it is run.
type Held = IO ()

hold :: a -> IO Held
hold x = pure (IO (\s -> (# touch# x s, () #)))

-- | About 80 KB that nothing else shares.
ballast :: Int -> IO [Int]
ballast seed = let xs = [seed .. seed + 2000] in xs <$ evaluate (sum xs)
{-# NOINLINE ballast #-}

table :: Map.Map Int String
table = Map.fromList [(i, show i) | i <- [1 .. 20000]]
{-# NOINLINE table #-}

mixed :: Int -> Double# -> [Int] -> Int# -> [Int] -> Int -> Int
mixed a d xs i ys b = a + truncate (D# d) + sum xs + I# i + sum ys + b
{-# NOINLINE mixed #-}

values :: Int -> IO Held
values n = do
  xs <- ballast n
  ys <- ballast (n + 1)
  unknown <- newIORef mixed >>= readIORef
  partials <- forM [1 .. 2000] $ \i@(I# j) -> evaluate (unknown i 1.5## xs j ys)
  pairs <- forM [1 .. 2000] $ \i -> unsafeInterleaveIO (pure (i + n, xs))
  selected <- forM pairs $ \pair -> pure (fst pair)
  hold (partials, selected, product [1 .. toInteger n + 20000])

data Arrays = Arrays (MutableArray# RealWorld [Int]) (SmallMutableArray# RealWorld [Int])
  (MutableByteArray# RealWorld)

arrays :: Int -> IO Held
arrays n = do
  xs <- ballast n
  hold <=< forM [1, 10, 100, 400, 1000, 140000] $ \(I# size) -> IO $ \s0 ->
    case newArray# size xs s0 of
      (# s1, a #) -> case newSmallArray# size xs s1 of
        (# s2, b #) -> case newByteArray# (size *# 8#) s2 of
          (# s3, c #) -> (# s3, Arrays a b c #)

data Bytes = Bytes (MutableByteArray# RealWorld)

-- | Large arrays that keep their blocks after they shrink.
shrunk :: IO Held
shrunk = hold <=< replicateM 4 $ IO $ \s0 -> case newByteArray# 50000# s0 of
  (# s1, a #) -> (# shrinkMutableByteArray# a 100# s1, Bytes a #)

pinned :: IO Held
pinned = do
  buffers <- forM (take 3000 (cycle [24, 100, 700])) mallocForeignPtrBytes
  large <- mapM mallocForeignPtrBytes [3500, 9000, 1200000]
  let survivors = large ++ [b | (i, b) <- zip [0 :: Int ..] buffers, i `mod` 7 == 0]
  _ <- evaluate (length survivors)
  hold (survivors :: [ForeignPtr Word8])

regions :: Int -> IO Held
regions n = do
  xs <- ballast n
  small <- compact xs
  big <- compactSized 8192 False [n .. n + 30000]
  inner <- evaluate (getCompact small)
  hold (inner, big)

weaks :: Int -> IO Held
weaks n = do
  first <- newIORef n
  let link key i = do
        next <- newIORef i
        xs <- ballast i
        _ <- mkWeakIORef key (void (evaluate (length xs)) >> writeIORef next 0)
        pure next
  foldM_ link first [1 .. 4]
  keys <- mapM (evaluate . Just) [n .. n + 1000]
  pointers <- forM keys $ \key -> mkWeak key (show key) Nothing
  names <- mapM makeStableName keys
  hold (first, keys, pointers, names)

-- | Kept by the table alone, which has to grow.
stablePointers :: Int -> IO Held
stablePointers n = do
  pointers <- forM [n .. n + 3000] (newStablePtr . Just)
  mapM_ freeStablePtr [p | (i, p) <- zip [0 :: Int ..] pointers, even i]
  xs <- ballast n
  callback <- wrap (pure (sum xs))
  pure (freeHaskellFunPtr callback)

-- | Threads that wait in each way, with data that only their stacks hold.
threads :: Int -> IO Held
threads n = do
  gate <- newEmptyMVar
  flags <- replicateM 40 (newTVarIO False)
  shared <- unsafeInterleaveIO (readMVar gate)
  let waiting wait = forkIO $ do
        xs <- ballast n
        myThreadId >>= (`labelThread` replicate 200 'x')
        wait `finally` evaluate (sum xs)
      deep :: Int -> IO Int
      deep 0 = 0 <$ readMVar gate
      deep k = deep (k - 1) >>= \ !r -> pure (r + k)
  masked <- waiting (uninterruptibleMask_ (readMVar gate))
  settle [masked]
  others <- mapM waiting
    [ takeMVar gate >> putMVar gate ()
    , atomically (mapM readTVar flags >>= \fs -> unless (or fs) retry `orElse` retry)
    , evaluate shared, evaluate shared, evaluate shared
    , void (deep 30000)
    , threadDelay 1000000000
    , unless asserting (throwTo masked ThreadKilled) ]
  settle others
  hold (gate, flags)

settle :: [ThreadId] -> IO ()
settle = mapM_ $ \thread ->
  let wait = threadStatus thread >>= \s -> when (s == ThreadRunning) (threadDelay 1000 >> wait)
  in wait

-- | A thunk whose evaluation was interrupted keeps its stack.
interrupted :: Int -> IO Held
interrupted n = do
  gate <- newEmptyMVar
  thunk <- unsafeInterleaveIO $ do
    xs <- ballast n
    (+ sum xs) <$> readMVar gate
  worker <- forkIO (void (evaluate thunk))
  settle [worker]
  killThread worker
  hold (thunk, gate)

continuation :: Int -> IO Held
#if __GLASGOW_HASKELL__ >= 906
continuation n = IO $ \s0 -> case newPromptTag# s0 of
  (# s1, tag #) ->
    let capture = IO (control0# tag (\k -> unIO (hold k)))
        body = do
          xs <- ballast n
          () <- mask_ capture `onException` print (length xs)
          hold $! sum xs
    in prompt# tag (unIO body) s1
#else
continuation _ = hold ()
#endif

sparks :: Int -> IO Held
sparks n = do
  let results = [length (show (product [1 .. toInteger (i `mod` 50)])) | i <- [n .. n + 2000]]
  forM_ results $ \r -> r `par` pure ()
  hold results

main :: IO ()
main = do
  rounds <- foldr (const . read) 4 <$> getArgs
  held <- sequence
    ([shrunk, pinned] ++ map ($ rounds)
      [values, arrays, regions, weaks, stablePointers, threads, interrupted, continuation, sparks])
  recent <- newIORef []
  forM_ [1 .. rounds] $ \i -> do
    when (i == 3 && rtsSupportsBoundThreads && not asserting) $
      getNumCapabilities >>= setNumCapabilities . (+ 1)
    mapM ballast [i .. i + 20] >>= writeIORef recent
    _ <- evaluate (sum (Map.map (length . show . (,) i) table))
    performMajorGC
    threadDelay 20000
  sequence_ held
  readIORef recent >>= print . length
