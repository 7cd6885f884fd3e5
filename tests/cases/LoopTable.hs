-- | A busy loop whose only state is a table, so that samples fall in the middle of an insertion.
import qualified Data.IntMap.Strict as IntMap
import GHC.Clock (getMonotonicTime)
import Rounds

main :: IO ()
main = do
  fixed <- isFixed
  start <- getMonotonicTime
  let serve :: Int -> IntMap.IntMap Double -> IO ()
      serve request table = do
        now <- subtract start <$> getMonotonicTime
        let next = if fromIntegral request < now * 100000 then request + 1 else request
            key = if fixed then next `mod` 50000 else next
        if now > 2 then print (IntMap.size table) else serve next $! IntMap.insert key now table
  serve 0 IntMap.empty
