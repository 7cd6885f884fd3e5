-- | mapM in IO keeps a frame and a result for every row, where a fold would keep none.
import Control.Concurrent (threadDelay)
import Control.Monad
import Rounds

store :: Int -> IO Bool
store row = do
  when (row `mod` 40000 == 0) (threadDelay 25000)
  pure $! row `mod` 7 /= 0
{-# NOINLINE store #-}

count :: Int -> Bool -> Int
count total stored = total + fromEnum stored

main :: IO ()
main = do
  fixed <- isFixed
  print =<< if fixed
    then foldM (\total row -> count total <$!> store row) 0 [1 .. 1600000]
    else foldl count 0 <$> mapM store [2 .. 1600001]
