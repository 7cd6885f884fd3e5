-- | A server in miniature, with two leaks. docs/find-a-leak.md finds and cures them.
import Control.Concurrent (threadDelay)
import Control.Monad (forM_)
import Data.IORef
import qualified Data.Map.Strict as Map

data Stats = Stats {hits :: Int, longest :: !Int}
data Session = Session {user :: !Int, opened :: !Int}

serve :: IORef Stats -> IORef (Map.Map Int Session) -> Int -> IO ()
serve stats sessions request = do
  modifyIORef' stats $ \s -> Stats (hits s + 1) (max (longest s) (request `mod` 97))
  modifyIORef' sessions $ Map.insert (request `div` 8) (Session (request `mod` 100) request)

main :: IO ()
main = do
  stats <- newIORef (Stats 0 0)
  sessions <- newIORef Map.empty
  forM_ [0 .. 99] $ \tick -> do
    forM_ [1 .. 5000] $ \n -> serve stats sessions (tick * 5000 + n)
    threadDelay 25000
  readIORef sessions >>= print . Map.size
  readIORef stats >>= print . hits
