-- | Each request composes one more clean-up action onto a hook that only runs at shutdown.
import Control.Monad
import Data.IORef
import Rounds

release :: IORef Int -> Int -> IO ()
release released handle = modifyIORef' released (+ handle)
{-# NOINLINE release #-}

main :: IO ()
main = do
  fixed <- isFixed
  released <- newIORef 0
  onShutdown <- newIORef (pure ())
  rounds $ \n -> forM_ [n * 15000 .. n * 15000 + 14999] $ \handle ->
    if fixed
      then release released handle
      else modifyIORef' onShutdown (release released handle >>)
  join (readIORef onShutdown)
  readIORef released >>= print
