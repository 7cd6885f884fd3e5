-- | Does what each line of its input says, and then prints the runtime's own count of live bytes.
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import GHC.Stats
import System.IO
import System.Mem (performMajorGC)

cubes :: [Int]
cubes = [n * n * n | n <- [1 ..]]
{-# NOINLINE cubes #-}

postpone :: IORef Integer -> Integer -> IO ()
postpone total amount = modifyIORef total (+ amount) -- the lazy sum
{-# NOINLINE postpone #-}

extend :: Map.Map Int () -> Map.Map Int ()
extend table = Map.insert (Map.size table) () table

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  total <- newIORef 0
  table <- newIORef Map.empty
  let obey ["chain", n] = replicateM_ (read n) (postpone total 1)
      obey ["table", n] = replicateM_ (read n) $ modifyIORef' table extend
      obey ["cubes", n] = when (sum (take (read n) cubes) == 1) (putStrLn "")
      obey ["spin"] = putStrLn "0" >> replicateM_ maxBound (modifyIORef' table (Map.adjust id 0))
      obey _ = readIORef total >>= print >> readIORef table >>= print . Map.size
  forever $ do
    getLine >>= obey . words
    performMajorGC
    getRTSStats >>= print . gcdetails_live_bytes . gc
