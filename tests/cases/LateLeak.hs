-- | Half-way through, a backend goes down; from then on its retries are queued and never sent.
import Control.Monad
import Data.IORef
import qualified Data.IntMap.Strict as IntMap
import Rounds

data Retry = Retry !Int !Int

main :: IO ()
main = do
  fixed <- isFixed
  retries <- newIORef IntMap.empty
  rounds $ \n -> do
    when (fixed || n <= 20) $ writeIORef retries IntMap.empty
    forM_ [1 .. 8000] $ \i -> modifyIORef' retries (IntMap.insert (n * 8000 + i) (Retry n i))
  readIORef retries >>= print . IntMap.size
