-- | The loop goes on inside bracket, after a "$". Its function has a harmless tail call too.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Rounds

connect :: IORef Int -> IO Int
connect open = modifyIORef' open (+ 1) >> readIORef open

disconnect :: IORef Int -> Int -> IO ()
disconnect open _ = modifyIORef' open (subtract 1)

session :: Int -> IO ()
session n = when (n `mod` 2000 == 0) (threadDelay 20000)
{-# NOINLINE session #-}

client :: Bool -> IORef Int -> Int -> IO ()
client fixed open n
  | n > 110000 = return ()
  | fixed = bracket (connect open) (disconnect open) (\_ -> session n) >> client fixed open (n + 1)
  | otherwise =
      bracket (connect open) (disconnect open) $ \_ -> do -- culprit
        session n
        client fixed open (n + 1) -- culprit

main :: IO ()
main = do
  fixed <- isFixed
  open <- newIORef 0
  client fixed open 1
  readIORef open >>= print
