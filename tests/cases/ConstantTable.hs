-- | No fault: a 32 MB top-level table is built on first use, and then only read.
import qualified Data.Map.Strict as Map
import Rounds

routes :: Map.Map Int Int
routes = Map.fromDistinctAscList [(k, k * k) | k <- [1 .. 400000]]
{-# NOINLINE routes #-}

main :: IO ()
main = rounds $ \n -> print (sum [routes Map.! (n * i) | i <- [1 .. 10000]])
