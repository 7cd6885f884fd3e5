-- | A strict StateT does not make its state strict: modify leaves one thunk per request.
import Control.Concurrent (threadDelay)
import Control.Monad
import Control.Monad.Trans.Class (lift)
import Control.Monad.Trans.State.Strict
import Rounds

serve :: Bool -> Int -> StateT Integer IO ()
serve fixed size = (if fixed then modify' else modify) (+ toInteger size)
{-# NOINLINE serve #-}

main :: IO ()
main = do
  fixed <- isFixed
  let step n = forM_ [1 .. 15000] (serve fixed . (+ n)) >> lift (threadDelay 25000)
  execStateT (mapM_ step [1 .. 40]) 0 >>= print
