-- | A server with three faults: a lazy counter, sessions that never expire, and a lost block group.
-- It serves as many rounds as its first argument says, and prints a line after each.
import Control.Concurrent
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Foreign.Ptr
import System.Environment (getArgs)
import System.IO

foreign import ccall unsafe "allocGroup_lock" allocGroup :: Word -> IO (Ptr ())

data Session = Session {user :: !Int, started :: !Int}

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  rounds : rest <- getArgs
  _ <- allocGroup 7
  requests <- newIORef (0 :: Int)
  sessions <- newIORef Map.empty
  forM_ [1 .. read rounds] $ \now -> do
    replicateM_ 10000 $ modifyIORef requests (+ 1)
    forM_ [1 .. 2000] $ \i -> modifyIORef' sessions (Map.insert (now * 2000 + i) (Session i now))
    print now
    threadDelay 25000
  readIORef sessions >>= print . fmap (user . snd) . Map.lookupMax
  when (rest == ["count"]) $ readIORef requests >>= print
