-- | A service with a steady heap of so many megabytes, whose rows it keeps replacing.
import Control.Concurrent (threadDelay)
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import System.Environment (getArgs)
import System.IO

main :: IO ()
main = do
  [megabytes] <- map read <$> getArgs
  let size = megabytes * 1000000 `div` 80 :: Int
  table <- newIORef $! Map.fromDistinctAscList [(k, k + size) | k <- [1 .. size]]
  putStrLn "ready" >> hFlush stdout
  forM_ [0, 20 ..] $ \n -> do
    forM_ [n .. n + 19] $ \k -> modifyIORef' table (Map.adjust (+ 1) (k * 7919 `mod` size))
    threadDelay 10000
