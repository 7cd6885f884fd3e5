-- | No fault: writes are flushed every seventh round, and the run ends part-way into a batch.
import Control.Concurrent.STM
import Control.Monad
import Rounds

data Row = Row !Int !Int

main :: IO ()
main = do
  batch <- newTQueueIO
  let flush = atomically (flushTQueue batch) >>= \rows -> print (sum [a + b | Row a b <- rows])
  rounds $ \n -> do
    forM_ [1 .. 25000] $ \i -> atomically (writeTQueue batch $! Row n i)
    when (n `mod` 7 == 0) flush
  flush
