-- | A logger's reader takes lines more slowly than they are queued. The writer keeps only its own end.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Monad
import qualified Data.ByteString.Char8 as B
import Rounds

data Logger = Logger {queue :: TQueue B.ByteString, level :: Int}

logLine :: Logger -> Int -> IO ()
logLine l n = atomically $ writeTQueue (queue l) $! B.pack (show n) -- culprit

main :: IO ()
main = do
  fixed <- isFixed
  l <- (`Logger` 1) <$> newTQueueIO
  _ <- forkIO $ forever $ do
    replicateM_ (if fixed then 100000 else 100) (atomically (readTQueue (queue l)))
    threadDelay 10000
  rounds $ \r -> forM_ [1 .. 2000] (logLine l . (* r))
