-- | The thunks are made by Data.Map, and have no line. Their arguments come from unrelated code.
import Control.Concurrent
import Control.Monad
import qualified Data.Map as M
import Rounds

data Verb = Get | Put | Delete deriving (Eq, Ord, Enum, Show)

record :: Bool -> MVar (M.Map Verb Int) -> Verb -> Int -> IO ()
record fixed totals verb bytes = modifyMVar_ totals $ \m -> -- culprit
  if fixed
    then let new = M.findWithDefault 0 verb m + bytes in new `seq` (return $! M.insert verb new m)
    else return $! M.insertWith (+) verb bytes m -- culprit
{-# NOINLINE record #-}

main :: IO ()
main = do
  fixed <- isFixed
  totals <- newMVar M.empty
  rounds $ \n -> forM_ [1 .. 6000] $ \k -> record fixed totals (toEnum (k `mod` 3)) (n * k)
  readMVar totals >>= print
