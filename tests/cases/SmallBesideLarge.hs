-- | A 3 MB leak beside a 24 MB table of the same type, whose rows change but whose size does not.
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Rounds

main :: IO ()
main = do
  fixed <- isFixed
  prices <- newIORef $! Map.fromDistinctAscList [(k, k * 3) | k <- [1 .. 300000 :: Int]]
  inFlight <- newIORef (Map.empty :: Map.Map Int Int)
  rounds $ \n -> forM_ [n * 1000 .. n * 1000 + 999] $ \request -> do
    modifyIORef' inFlight (Map.insert request (request + n))
    modifyIORef' prices (Map.adjust (+ 1) (request * 7))
    when fixed $ modifyIORef' inFlight (Map.delete request)
  mapM_ (readIORef >=> print . Map.size) [prices, inFlight]
