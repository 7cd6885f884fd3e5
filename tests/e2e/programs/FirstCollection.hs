-- Its first collection copies a whole tree while no generation has old blocks.
import qualified Data.Map.Strict as Map
import System.Mem

main :: IO ()
main = do
  let table = Map.fromDistinctAscList [(i, i * 2) | i <- [1 .. 20000 :: Int]]
  Map.size table `seq` performMinorGC
  print (sum table)
