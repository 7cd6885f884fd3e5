-- | Builds a heap, drops every third entry, collects, and rests until its input ends.
--
-- Usage: Rests [busy]. When busy, it starts one major collection after another and does not rest.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Foreign hiding (void)
import GHC.Compact
import System.Environment
import System.IO
import System.Mem

-- | Nine words each.
data Entry = Entry !Int !Int !Int !Int !Int !Int !Int !Int

-- | Only a sleeping thread's stack holds one.
data OfThread = OfThread !Int !Int

-- | Only a weak pointer's value holds one.
data OfWeak = OfWeak !Int !Int

keep :: a -> IO ()
keep x = newStablePtr x >>= freeStablePtr
{-# NOINLINE keep #-}

main :: IO ()
main = do
  busy <- not . null <$> getArgs
  table <- newIORef $! Map.fromList [(i, Entry i i i i i i i i) | i <- [1000 .. 30999]]
  gate <- newEmptyMVar
  started <- newEmptyMVar
  forM_ [1 .. 300] $ \i -> do
    own <- newIORef $! OfThread i i
    _ <- forkIO (putMVar started () >> takeMVar gate >> keep own)
    takeMVar started
  keys <- mapM newIORef [1 .. 500 :: Int]
  forM_ (zip [1 ..] keys) $ \(i, key) -> do
    value <- newIORef $! OfWeak i i
    mkWeakIORef key (keep value) >>= keep
  buffers <- mapM mallocForeignPtrBytes [9000, 1200000] :: IO [ForeignPtr Word8]
  region <- compact [1000 .. 30000 :: Int]
  replicateM_ 2 performMajorGC
  modifyIORef' table (Map.filterWithKey (\i _ -> i `mod` 3 /= 0))
  -- A collection that is asked for while the nonmoving collector marks is only a minor one.
  replicateM_ 4 (performMajorGC >> threadDelay 30000)
  putStrLn "ready" >> hFlush stdout
  if busy
    then forM_ [1 .. 6] $ \i -> do
      _ <- compact [i .. i + 3000 :: Int] >>= evaluate
      _ <- mallocForeignPtrBytes 20000 :: IO (ForeignPtr Word8)
      modifyIORef' table (Map.map (\(Entry a b c d e f g h) -> Entry b c d e f g h a))
      performMajorGC
    else void isEOF
  keep (table, gate, keys, buffers, region)
