-- | Each of 100 workers keeps a lazy total. They wait by turns on an MVar and in a transaction.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Monad
import qualified Data.Map.Lazy as Lazy
import qualified Data.Map.Strict as Strict
import Data.List (foldl')
import Rounds

worker :: Bool -> (Int -> IO ()) -> MVar Int -> Int -> Lazy.Map Int Int -> IO ()
worker fixed await done turn totals = do
  await turn
  let add = if fixed then Strict.insertWith else Lazy.insertWith
      later = foldl' (\sums k -> add (+) (k `mod` 3) k sums) totals [turn .. turn + 99]
  putMVar done $! Lazy.size later
  worker fixed await done (turn + 1) later

main :: IO ()
main = do
  fixed <- isFixed
  done <- newEmptyMVar
  clock <- newTVarIO 0
  bells <- replicateM 100 newEmptyMVar
  let byBell turn = turn `mod` 6 < 3
      await bell turn
        | byBell turn = takeMVar bell
        | otherwise = atomically (readTVar clock >>= check . (>= turn))
  threads <- forM bells $ \bell -> forkIO (worker fixed (await bell) done 1 Lazy.empty)
  rounds $ \turn -> do
    if byBell turn then mapM_ (`putMVar` ()) bells else atomically (writeTVar clock turn)
    replicateM_ 100 (takeMVar done)
  mapM_ killThread threads
