-- | Leaks whose own code is a library's or the runtime's. The argument chooses one.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map.Lazy as Map
import Rounds
import System.Environment (getArgs)

-- | Overloaded, so that the library's own insertWith makes the thunks.
tally :: Ord k => k -> (Int -> Int -> Int) -> IORef (Map.Map k Int) -> IO ()
tally key f hits = forM_ [1 .. 9000] (modifyIORef' hits . Map.insertWith f key) -- a holder
{-# NOINLINE tally #-}

recur :: Int -> IO ()
recur n = when (n < 400000) $
  bracket (newIORef n) (`writeIORef` 0) $ \_ -> step n >> recur (n + 1) -- the bracket

step :: Int -> IO ()
step n = when (n `mod` 10000 == 0) (threadDelay 25000)
{-# NOINLINE step #-}

await :: TVar Bool -> IO ()
await flag = atomically (readTVar flag >>= check) -- the transaction
{-# NOINLINE await #-}

watch :: IORef () -> IO ()
watch key = forM_ [1 .. 900 :: Int] $ \n ->
  mkWeakIORef key (when (n < 0) (print n)) -- the finalizer
{-# NOINLINE watch #-}

-- | Overloaded, so that a frame of the library's holds the value meanwhile.
after :: Functor f => f () -> a -> f a
after = flip (<$)
{-# NOINLINE after #-}

produce :: Int -> [Int] -> IO ()
produce n seen = when (n < 40) $ let more = foldl (flip (:)) seen [n .. n + 9000] in -- the producer
  (after (threadDelay 25000) $! more) >>= produce (n + 1) -- the producer

-- | A frame of the library's keeps the list, while the thread is busy far away from it.
keep :: IORef [Int] -> IO ()
keep seen = after (fill seen) seen >>= readIORef >>= print . length -- the keeper
{-# NOINLINE keep #-}

fill :: IORef [Int] -> IO ()
fill seen = rounds $ \n -> forM_ [n .. n + 9000] $ \k -> modifyIORef' seen (k :)
{-# NOINLINE fill #-}

-- | The list's cells outweigh these functions.
subscribe :: IORef [Int -> Int] -> IO ()
subscribe handlers = forM_ [1 .. 9000] $ \n -> modifyIORef' handlers ((+ n) :) -- the maker
{-# NOINLINE subscribe #-}

holding :: a -> (a -> IO ()) -> IO ()
holding value use = rounds (\_ -> use value) >> use value -- a holder
{-# NOINLINE holding #-}

main :: IO ()
main = getArgs >>= \arguments -> case arguments of
  ["combiner"] -> do
    hits <- newIORef Map.empty
    holding hits $ tally 'k' $
      \new old -> 3 * new + old -- the combiner
  ["library"] -> newIORef Map.empty >>= (`holding` tally 'k' (+))
  ["bracket"] -> recur 0
  ["transaction"] -> newTVarIO False >>= (`holding` (replicateM_ 50 . forkIO . await))
  ["finalizer"] -> newIORef () >>= (`holding` watch)
  ["subscribed"] -> newIORef [] >>= (`holding` subscribe)
  ["kept"] -> newIORef [] >>= keep
  ["handed"] -> produce 0 []
  _ -> newEmptyMVar >>= (`holding` (replicateM_ 50 . forkIO . readMVar))
