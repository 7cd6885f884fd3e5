-- | WriterT adds up its output on the way back, so a long loop keeps a frame for every step.
import Control.Concurrent (threadDelay)
import Control.Monad
import Control.Monad.Trans.Class (lift)
import Control.Monad.Trans.State.Strict
import Control.Monad.Trans.Writer.Strict
import Data.Monoid
import Rounds

pace :: Int -> IO ()
pace n = when (n `mod` 20000 == 0) (threadDelay 25000)

writing :: Int -> WriterT (Sum Int) IO ()
writing n = when (n > 0) $ lift (pace n) >> tell (Sum n) >> writing (n - 1)

counting :: Int -> StateT Int IO ()
counting n = when (n > 0) $ lift (pace n) >> modify' (+ n) >> counting (n - 1)

main :: IO ()
main = do
  fixed <- isFixed
  print =<< if fixed
    then execStateT (counting 800000) 0
    else getSum <$> execWriterT (writing 800000)
