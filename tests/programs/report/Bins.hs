-- | A Map and a Set side by side. The constructor of each is called Bin.
import Control.Concurrent
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as M
import qualified Data.Set as S
import System.Mem

data Both = Both !(M.Map Int ()) !(S.Set Int)

main :: IO ()
main = do
  both <- newIORef $! Both (M.fromList [(i, ()) | i <- [1 .. 50000]]) (S.fromList [-20000 .. -1])
  replicateM_ 20 (performMajorGC >> threadDelay 20000)
  Both table set <- readIORef both
  print (M.size table + S.size set)
