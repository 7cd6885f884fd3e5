{-# LANGUAGE MagicHash, UnboxedTuples #-}
-- | Builds some old and some young objects, lets C code damage them, and aborts before any GC.
--
-- Usage: Corrupts FAULT [running]
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign hiding (void)
import Foreign.C
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..))
import System.Environment
import System.Mem

data Elements = Elements (MutableArray# RealWorld (Maybe Int))
data Bytes = Bytes (MutableByteArray# RealWorld)

foreign import ccall safe "plant" plant :: CString -> Ptr (StablePtr ()) -> IO ()
foreign import ccall unsafe "plant" plantWhileRunning :: CString -> Ptr (StablePtr ()) -> IO ()

hold :: a -> IO (StablePtr ())
hold x = castPtrToStablePtr . castStablePtrToPtr <$> (newStablePtr =<< evaluate x)

main :: IO ()
main = do
  fault : rest <- getArgs
  name <- newCString fault
  subjects <- mallocArray 7
  variable <- hold =<< newIORef (Just (length fault))
  array <- hold <=< IO $ \s -> case newArray# 1000# Nothing s of (# t, a #) -> (# t, Elements a #)
  buffers <- replicateM 2 . (hold <=< IO) $ \s -> case newPinnedByteArray# 48# s of
    (# t, a #) -> (# t, Bytes a #)
  gate <- newEmptyMVar
  _ <- hold gate
  waiter <- forkIO (takeMVar gate)
  let settle = threadStatus waiter >>= \s -> when (s == ThreadRunning) (yield >> settle)
  settle
  thread <- hold waiter
  old <- hold (Just (length rest))
  replicateM_ 3 performMajorGC
  young <- hold (Just (length fault + length rest))
  pokeArray subjects ([variable, array, thread, old, young] ++ buffers)
  (if null rest then plant else plantWhileRunning) name subjects
