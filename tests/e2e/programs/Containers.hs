-- | Data in the containers of two common libraries. The argument chooses one.
import Control.Monad
import Control.Reaper
import qualified Data.HashTable.IO as Table
import Rounds
import System.Environment (getArgs)

-- | Its first sweep comes long after the program has ended.
reaped :: Int -> IO ()
reaped size = do
  reaper <- mkReaper defaultReaperSettings {reaperAction = mkListAction (const (pure Nothing))}
  rounds $ \n -> forM_ [n .. n + size] (reaperAdd reaper)
  reaperStop reaper >>= print . length

tabled :: IO ()
tabled = do
  table <- Table.new :: IO (Table.BasicHashTable Int Double)
  rounds $ \n -> forM_ [n * 5000 .. n * 5000 + 4999] $ \k -> Table.insert table k $! fromIntegral k
  Table.lookup table 5000 >>= print

main :: IO ()
main = getArgs >>= \arguments -> case arguments of
  ["reaper", size] -> reaped (read size)
  _ -> tabled
