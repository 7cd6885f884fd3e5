-- | A chain of thunks, from this package or, with the argument "dependency", from its dependency.
import Control.Concurrent
import Control.Monad
import Data.IORef
import System.Environment
import Tally

main :: IO ()
main = do
  inDependency <- (== ["dependency"]) <$> getArgs
  total <- newIORef 0
  forM_ [1 .. 40] $ \_ -> do
    forM_ [1 .. 5000] $ \n ->
      if inDependency
        then count total n
        else modifyIORef total (max n)
    threadDelay 20000
  readIORef total >>= print
