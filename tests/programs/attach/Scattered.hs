-- | Tables that were filled in a random order, so that a node lies far from those below it.
import Control.Exception (evaluate)
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef
import qualified Data.IntMap.Strict as IntMap
import Data.List (foldl')
import qualified Data.Map.Strict as Map
import System.Environment (getArgs)
import System.IO

data Row = Row !Int !Int

main :: IO ()
main = do
  [count] <- map read <$> getArgs
  let keyOf k = k * 2654435761 `mod` 4294967291 :: Int
      addName table k = Map.insert (keyOf k) (Bytes.pack (show k)) table
      addRow table k = IntMap.insert (keyOf k) (Row k count) table
  names <- evaluate (foldl' addName Map.empty [1 .. count]) >>= newIORef
  rows <- evaluate (foldl' addRow IntMap.empty [0 .. count - 1]) >>= newIORef
  putStrLn "ready" >> hFlush stdout
  _ <- isEOF
  (+) . Map.size <$> readIORef names <*> (IntMap.size <$> readIORef rows) >>= print
