-- | A watcher is forked for each job, and retries until a flag that is never set: 4,000 are left.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Monad
import Foreign.StablePtr
import Rounds

main :: IO ()
main = do
  fixed <- isFixed
  jobs <- newTVarIO []
  _ <- newStablePtr jobs
  rounds $ \_ -> replicateM_ 100 $ do
    finished <- newTVarIO False
    _ <- forkIO (atomically (readTVar finished >>= check))
    atomically $ if fixed then writeTVar finished True else modifyTVar' jobs (finished :)
