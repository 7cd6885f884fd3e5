-- | Four workers bump a TVar with the lazy modifyTVar, and nobody reads it until the end.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Monad
import Rounds

main :: IO ()
main = do
  fixed <- isFixed
  served <- newTVarIO (0 :: Int)
  let bump size
        | fixed = modifyTVar' served (+ size)
        | otherwise = modifyTVar served (+ size)
  workers <- replicateM 4 $ do
    done <- newEmptyMVar
    _ <- forkIO $ rounds (\n -> forM_ [1 .. 4000] (atomically . bump . (+ n))) >> putMVar done ()
    pure done
  mapM_ takeMVar workers
  readTVarIO served >>= print
