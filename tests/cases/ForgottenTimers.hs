-- | Each request starts a one-hour timer thread, and does not cancel it: 6,000 are left asleep.
import Control.Concurrent
import Control.Monad
import Rounds

main :: IO ()
main = do
  fixed <- isFixed
  rounds $ \n -> do
    timers <- replicateM 150 . forkIO $ threadDelay 3600000000 >> print n
    yield
    when fixed $ mapM_ killThread timers
