-- | A steady heap that is nearly all waste: 4,000 slices of 8 bytes, each of its own 3,500.
import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.ByteString as B
import System.Mem

main :: IO ()
main = do
  keys <- forM [1 .. 4000] $ \i -> evaluate (B.take 8 (B.replicate 3500 (fromIntegral (i :: Int))))
  replicateM_ 30 (performMajorGC >> threadDelay 20000)
  print (sum (map B.length keys))
