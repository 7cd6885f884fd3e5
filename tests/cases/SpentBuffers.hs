-- | A table that is never trimmed, beside malloc'd buffers that all have finalizers. As the table
-- grows, major collections get rarer, and more dead buffers wait for one. That is no second leak.
import Control.Concurrent (threadDelay)
import Control.Monad
import Data.IORef
import qualified Data.IntMap.Strict as M
import Foreign
import Rounds
import System.Mem (performMinorGC)

receive :: IO (ForeignPtr Word8)
receive = do
  buffer <- mallocBytes 16384 >>= newForeignPtr finalizerFree
  withForeignPtr buffer $ \p -> fillBytes p 1 16384
  pure buffer

record :: Bool -> IORef (M.IntMap Int) -> Int -> IO ()
record fixed table key = modifyIORef' table (M.insert (if fixed then key `mod` 1000 else key) key) -- culprit
{-# NOINLINE record #-}

main :: IO ()
main = do
  fixed <- isFixed
  table <- newIORef M.empty
  rounds $ \n -> do
    buffers <- replicateM 150 receive
    forM_ [n * 10000 .. n * 10000 + 9999] (record fixed table)
    replicateM_ 2 performMinorGC
    mapM_ touchForeignPtr buffers
    threadDelay 35000
  readIORef table >>= print . M.size
