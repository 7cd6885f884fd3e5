-- | No fault: half a million independent thunks, made once and evaluated only on demand.
import Control.Exception (evaluate)
import Data.Array
import Rounds

collatz :: Int -> Int
collatz = length . takeWhile (/= 1) . iterate (\n -> if even n then n `div` 2 else 3 * n + 1)
{-# NOINLINE collatz #-}

main :: IO ()
main = do
  table <- evaluate (listArray (1, 500000) (map collatz [1 .. 500000]) :: Array Int Int)
  rounds $ \n -> print (sum [table ! (n * 12000 + i) | i <- [1 .. 500]])
