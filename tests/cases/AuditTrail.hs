-- | A field of the state is extended with a qualified operator, and never trimmed.
import Control.Concurrent
import Control.Monad
import Control.Monad.State.Strict
import qualified Data.Sequence as S
import Rounds

data Event = Deposit !Int !Int | Withdrawal !Int !Int
data Bank = Bank {balance :: !Int, trail :: !(S.Seq Event)}

apply :: Bool -> Event -> StateT Bank IO ()
apply fixed event = do
  case event of
    Deposit _ amount -> modify' $ \b -> b {balance = balance b + amount}
    Withdrawal _ amount -> modify' $ \b -> b {balance = balance b - amount}
  modify' $ \b -> b {trail = trail b S.|> event} -- culprit
  when fixed $ modify' $ \b -> b {trail = S.drop (S.length (trail b) - 100) (trail b)}
{-# NOINLINE apply #-}

main :: IO ()
main = do
  fixed <- isFixed
  bank <- flip execStateT (Bank 0 S.empty) $ forM_ [1 .. 45] $ \n -> do
    forM_ [1 .. 4000] $ \k -> apply fixed $! if even k then Deposit n k else Withdrawal n k
    lift (threadDelay 25000)
  print (balance bank, S.length (trail bank))
