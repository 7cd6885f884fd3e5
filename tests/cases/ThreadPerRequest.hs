-- | No fault: 20,000 threads come and go, and a few hundred are always in the middle of a request.
import Control.Concurrent
import Control.Monad
import Data.IORef
import Rounds

main :: IO ()
main = do
  answered <- newIORef (0 :: Int)
  rounds $ \_ -> replicateM_ 500 . forkIO $ do
    threadDelay 40000
    atomicModifyIORef' answered (\n -> (n + 1, ()))
  readIORef answered >>= print . (> 0)
