-- | Each of 200 workers remembers every request that it saw. None holds more than 80 kB.
import Control.Concurrent
import Control.Monad
import Data.List (foldl')
import Rounds

worker :: Bool -> MVar Int -> MVar Bool -> [Int] -> IO ()
worker fixed inbox outbox seen = do
  first <- takeMVar inbox
  let remember rest request = request `seq` request : rest
      longer = foldl' remember (if fixed then [] else seen) [first .. first + 49]
  putMVar outbox $! longer `seq` first `elem` seen
  worker fixed inbox outbox longer

main :: IO ()
main = do
  fixed <- isFixed
  outbox <- newEmptyMVar
  inboxes <- replicateM 200 newEmptyMVar
  threads <- forM inboxes $ \inbox -> forkIO (worker fixed inbox outbox [])
  rounds $ \n -> forM_ inboxes $ \inbox -> putMVar inbox (n * 1000) >> takeMVar outbox
  mapM_ killThread threads
