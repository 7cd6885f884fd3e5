-- A small heap with many kinds of closure and root. Its core and its report seed the fuzzers.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign
import GHC.Conc
import GHC.IOArray
import System.Mem
import System.Mem.Weak

table :: [Integer]
table = scanl (+) 1 [1 ..]

main :: IO ()
main = do
  counter <- newIORef (0 :: Int)
  hooks <- newIORef (+ (1 :: Int))
  array <- newIOArray (0, 600 :: Int) table
  gate <- newEmptyMVar
  flag <- newTVarIO False
  buffers <- replicateM 40 (mallocForeignPtrBytes 200 :: IO (ForeignPtr Word8))
  weak <- mkWeakPtr array (Just (putMVar gate ()))
  _ <- forkIO (takeMVar gate `finally` writeIORef counter 0)
  _ <- forkIO (atomically (readTVar flag >>= \set -> unless set retry))
  forM_ [1 .. 12] $ \step -> do
    forM_ [1 .. 120] $ \i -> modifyIORef counter (+ i) >> modifyIORef hooks (. (* i))
    _ <- newStablePtr (step :: Int)
    _ <- evaluate (table !! (step * 20))
    performMajorGC
    threadDelay 20000
  atomically (writeTVar flag True)
  _ <- tryPutMVar gate ()
  _ <- deRefWeak weak
  mapM_ touchForeignPtr buffers
  _ <- readIOArray array 0
  _ <- evaluate =<< (readIORef hooks <*> readIORef counter)
  pure ()
