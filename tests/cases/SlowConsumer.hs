-- | The producer outruns the consumer, and an unbounded TQueue holds the difference.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Monad
import Rounds

data Job = Job !Int !Int !Int

main :: IO ()
main = do
  fixed <- isFixed
  queue <- newTQueueIO
  turn <- newEmptyMVar
  done <- newEmptyMVar
  _ <- forkIO . forever $ do
    takeMVar turn
    replicateM_ (if fixed then 10000 else 2000) (atomically (readTQueue queue))
    putMVar done ()
  rounds $ \n -> do
    forM_ [1 .. 10000] $ \i -> atomically (writeTQueue queue $! Job n i (n + i))
    putMVar turn ()
    takeMVar done
  atomically (isEmptyTQueue queue) >>= print
