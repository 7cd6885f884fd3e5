-- | A loop in WriterT leaves a frame for each step. They unwind into a chain, which is then forced.
import Control.Concurrent
import Control.Monad
import Control.Monad.Writer.Strict
import Rounds

work :: Int -> WriterT (Sum Int) IO ()
work 0 = pure ()
work n = do -- culprit
  tell (Sum n) -- culprit
  when (n `mod` 10000 == 0) $ liftIO (threadDelay 30000) -- culprit
  work (n - 1) -- culprit

workStrict :: Int -> Int -> IO Int
workStrict acc 0 = pure acc
workStrict acc n = when (n `mod` 10000 == 0) (threadDelay 30000) >> (workStrict $! acc + n) (n - 1)

main :: IO ()
main = do
  fixed <- isFixed
  if fixed then workStrict 0 400000 >>= print else execWriterT (work 400000) >>= print
