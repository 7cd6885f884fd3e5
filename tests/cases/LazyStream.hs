-- | No fault: four million lazy records pass through a pipeline that keeps none of them.
import Control.Concurrent (threadDelay)
import Control.Monad
import System.Environment (getArgs)

records :: Int -> [String]
records from = map show [from .. from + 3999999]
{-# NOINLINE records #-}

consume :: Int -> (Int, String) -> IO Int
consume total (number, line) = do
  when (number `mod` 100000 == 0) (threadDelay 20000)
  pure $! total + length line

main :: IO ()
main = do
  from <- length <$> getArgs
  foldM consume 0 (zip [from ..] (records from)) >>= print
