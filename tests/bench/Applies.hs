{-# LANGUAGE BangPatterns #-}
-- Two threads call a function that the compiler does not know. applies.stg does the same, with
-- more calls, so that each takes about as long under -Da.
import Control.Concurrent

loop :: (Int -> Int) -> Int -> Int -> Int
loop f !n !total = if n == 0 then total else loop f (n - 1) (f total)

start :: Int -> IO (MVar Int)
start step = do
  result <- newEmptyMVar
  _ <- forkIO (putMVar result $! loop (\x -> x + step) 20000 0)
  pure result

main :: IO ()
main = do
  a <- start 1
  b <- start 2
  print =<< (+) <$> takeMVar a <*> takeMVar b
