{-# LANGUAGE BangPatterns #-}

-- A counter goes round a ring of 100 threads and MVars, 10,000 times.
import Control.Concurrent

relay :: MVar Int -> MVar Int -> IO ()
relay input output = do { n <- takeMVar input; let { !m = n + 1 }; putMVar output m; relay input output }

connect :: Int -> MVar Int -> IO (MVar Int)
connect !n input = if n == 0 then pure input else do
  output <- newEmptyMVar
  _ <- forkIO (relay input output)
  connect (n - 1) output

laps :: Int -> MVar Int -> MVar Int -> Int -> IO Int
laps !n first final !count =
  if n == 0 then pure count
  else do { putMVar first count; next <- takeMVar final; laps (n - 1) first final next }

main :: IO ()
main = do { first <- newEmptyMVar; final <- connect 100 first; laps 10000 first final 0 >>= print }
