-- | Workers count into one lazy Map with atomicModifyIORef', which forces the map and not its values.
import Control.Concurrent
import Control.Monad
import Data.IORef
import qualified Data.Map as M
import Rounds

data Metrics = Metrics {counters :: IORef (M.Map String Int), started :: Int}

bump :: Bool -> Metrics -> String -> IO ()
bump fixed m key
  | fixed = atomicModifyIORef' (counters m) (\c -> let c' = M.insertWith (+) key 1 c in c' M.! key `seq` (c', ()))
  | otherwise = atomicModifyIORef' (counters m) (\c -> (M.insertWith (+) key 1 c, ())) -- culprit
{-# NOINLINE bump #-}

main :: IO ()
main = do
  fixed <- isFixed
  m <- (`Metrics` 0) <$> newIORef M.empty
  done <- newEmptyMVar
  forM_ ["get", "put", "delete"] $ \k -> forkIO $ rounds (\_ -> replicateM_ 3000 (bump fixed m k)) >> putMVar done ()
  replicateM_ 3 (takeMVar done)
  readIORef (counters m) >>= print
