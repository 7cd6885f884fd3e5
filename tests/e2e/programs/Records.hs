-- Each record holds a chain of thunks in the field whose name starts with "leak". The program
-- answers each line of its input with a number.
module Main (main, Small (..), Wide (..), Mixed (..), Box (..)) where

import Control.Concurrent
import Control.Monad
import Data.IORef
import GHC.Conc (labelThread)
import System.IO

data Small = Small
  { count :: !Int -- unpacked, so { leakSmall :: is the first pointer
  , leakSmall :: Integer
  , ratio :: !Double
  , other :: Maybe Int
  }

data Wide = Wide { pair :: {-# UNPACK #-} !(Chan Int), a, b :: !Char, leakWide :: [Integer] }

newtype Plain = Plain Int
newtype Box = Box [Integer]

-- The declaration alone cannot tell which of these two is the pointer.
data Mixed = Mixed { plain :: !Plain, leakMixed :: !Box }

chain :: (IORef Integer -> Integer -> IO ()) -> IO Integer
chain step = do
  total <- newIORef 0
  forM_ [1 .. 100000] (step total)
  readIORef total
{-# NOINLINE chain #-}

hold :: String -> a -> (a -> b) -> IO ()
hold name record select = do
  ready <- newEmptyMVar
  thread <- forkIO $ record `seq` do
    putMVar ready ()
    threadDelay 1000000000
    select record `seq` putStrLn name
  labelThread thread name
  takeMVar ready
{-# NOINLINE hold #-}

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  locked <- openFile "locked" WriteMode
  channel <- newChan
  x <- chain $ \total i -> modifyIORef total (+ i) -- a lazy sum
  y <- chain $ \total i -> modifyIORef total (subtract i) -- a lazy sum
  z <- chain $ \total i -> modifyIORef total (\t -> t + 2 * i) -- a lazy sum
  hold "small" (Small 1 x 2 Nothing) leakSmall
  hold "wide" (Wide channel 'a' 'b' [y]) leakWide
  hold "mixed" (Mixed (Plain 1) (Box [z])) leakMixed
  forever (getLine >> hPutStr locked "." >> putStrLn "1")
