-- | A server loop recurs inside its exception handler, so each request leaves a catch frame.
import Control.Concurrent (threadDelay)
import Control.Exception
import Control.Monad
import Rounds

answer :: Int -> IO ()
answer request = when (request `mod` 15000 == 0) (threadDelay 25000)
{-# NOINLINE answer #-}

complain :: Int -> IOException -> IO ()
complain request problem = print (request, problem)

serve :: Int -> IO ()
serve request =
  when (request < 600000) $ handle (complain request) (answer request >> serve (request + 1))

main :: IO ()
main = do
  fixed <- isFixed
  if fixed then forM_ [0 .. 600000] (\r -> handle (complain r) (answer r)) else serve 0
