-- | A pair of running totals is forced, but neither of its halves is: two chains from one line.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Monad
import Rounds

type Average = (Double, Int)

observe :: Bool -> TVar Average -> Double -> IO ()
observe True v x = atomically $ modifyTVar' v (\(s, n) -> let s' = s + x; n' = n + 1 in s' `seq` n' `seq` (s', n'))
observe False v x = atomically $ do
  (s, n) <- readTVar v
  writeTVar v $! (s + x, n + 1) -- culprit

main :: IO ()
main = do
  fixed <- isFixed
  latency <- newTVarIO (0, 0)
  rounds $ \r -> forM_ [1 .. 3000] $ \i -> observe fixed latency (fromIntegral (r * i `mod` 97))
  readTVarIO latency >>= print
