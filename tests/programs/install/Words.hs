-- | A table that only grows, of a constructor whose name is not ASCII.
import Control.Concurrent
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as M

data Entry = Größe語 !Int !Int

main :: IO ()
main = do
  table <- newIORef M.empty
  forM_ [1 .. 60] $ \now -> do
    forM_ [1 .. 2000] $ \i -> modifyIORef' table (M.insert (now * 2000 + i :: Int) (Größe語 now i))
    threadDelay 20000
  readIORef table >>= \entries -> print (sum [a + b | Größe語 a b <- M.elems entries])
