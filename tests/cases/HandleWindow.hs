-- | No fault: 2,000 stable pointers are out at any time, and the oldest is freed for each new one.
import Control.Exception (evaluate)
import Control.Monad
import Data.Array.IO
import Foreign.StablePtr
import Rounds

newHandle :: Int -> IO (StablePtr String)
newHandle number = let request = show number in evaluate (length request) >> newStablePtr request

main :: IO ()
main = do
  handles <- mapM newHandle [1000000 .. 1001999]
  window <- newListArray (0, 1999) handles :: IO (IOArray Int (StablePtr String))
  rounds $ \n -> forM_ [n * 700 .. n * 700 + 699] $ \i -> do
    readArray window (i `mod` 2000) >>= freeStablePtr
    newHandle (1000000 + i) >>= writeArray window (i `mod` 2000)
  getElems window >>= mapM_ freeStablePtr
