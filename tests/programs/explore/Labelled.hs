-- | Two threads that each keep a growing list. One has a literal for its label, and the other the
-- first line of the input.
import Control.Concurrent
import Control.Monad
import Data.IORef
import GHC.Conc (labelThread)

keeper :: String -> (Int -> a) -> MVar () -> IO ()
keeper label make done = do
  myThreadId >>= (`labelThread` label)
  kept <- newIORef []
  forM_ [1 .. 100] $ \step -> do
    forM_ [1 .. 2000] $ \i -> let value = make (step * i) in value `seq` modifyIORef' kept (value :)
    threadDelay 10000
  readIORef kept >>= print . length
  putMVar done ()
{-# NOINLINE keeper #-}

main :: IO ()
main = do
  user <- getLine
  done <- newEmptyMVar
  _ <- forkIO (keeper "the janitor" Just done)
  _ <- forkIO (keeper user (\i -> (i, i)) done)
  replicateM_ 2 (takeMVar done)
