-- | No fault: an index grows for three fifths of the run, and is then consumed to nothing.
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Rounds

main :: IO ()
main = do
  index <- newIORef Map.empty
  rounds $ \n ->
    if n <= 24
      then forM_ [n * 2000 .. n * 2000 + 1999] $ \k -> modifyIORef' index (Map.insert k (k + n))
      else do
        (done, rest) <- Map.splitAt 3000 <$> readIORef index
        writeIORef index $! rest
        print (sum done)
  readIORef index >>= print . Map.size
