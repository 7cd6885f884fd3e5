-- | No fault: 256 workers start once, and are still waiting for work when the program exits.
import Control.Concurrent
import Control.Monad
import Foreign.StablePtr
import Rounds

main :: IO ()
main = do
  jobs <- newChan
  results <- newChan
  _ <- newStablePtr jobs
  replicateM_ 256 . forkIO . forever $ do
    job <- readChan jobs
    writeChan results $! length (show (job :: Int))
  rounds $ \n -> do
    writeList2Chan jobs [n .. n + 999]
    replicateM 1000 (readChan results) >>= print . sum
