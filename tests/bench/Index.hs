-- | Builds a large Map of lists, and then queries it.
import Data.List (foldl')
import qualified Data.Map.Strict as Map

main :: IO ()
main = do
  let add postings n = Map.insertWith (++) (n * 7919 `mod` 200003) [n] postings
      index = foldl' add Map.empty [1 .. 2000000 :: Int]
  print (Map.size index)
  print (foldl' (\total k -> total + maybe 0 sum (Map.lookup (k * 31 `mod` 200003) index)) 0 [1 .. 400000])
