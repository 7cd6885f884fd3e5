-- | Writes two variables in a row, with no call between that could tell their lines apart.
import Control.Concurrent
import Control.Monad
import Data.IORef

data Entry = Entry !Int !Int

note :: IORef Integer -> IORef [Entry] -> Int -> IO ()
note total entries n = do
  modifyIORef' total (+ toInteger n)
  modifyIORef' entries $ \old -> -- adds
    let entry = Entry n n
     in entry `seq` entry : old

main :: IO ()
main = do
  total <- newIORef 0
  entries <- newIORef []
  forM_ [1 .. 40] $ \step -> mapM_ (note total entries) [step .. step + 1000] >> threadDelay 25000
  readIORef entries >>= print . length
  readIORef total >>= print
