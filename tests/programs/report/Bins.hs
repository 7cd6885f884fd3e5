-- | A Map and a Set side by side. The constructor of each is called Bin.
import Control.Concurrent
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as M
import qualified Data.Set as S
import Foreign.ForeignPtr
import System.Mem

data Both = Both !(M.Map Int ()) !(S.Set Int)

main :: IO ()
main = do
  both <- newIORef $! Both (M.fromList [(i, ()) | i <- [1 .. 50000]]) (S.fromList [-20000 .. -1])
  -- The tree is worked out anew only when the heap has grown, so it grows once both are whole.
  ballast <- mallocForeignPtrBytes 40000000 :: IO (ForeignPtr ())
  replicateM_ 20 (performMajorGC >> threadDelay 20000)
  touchForeignPtr ballast
  Both table set <- readIORef both
  print (M.size table + S.size set)
