{-# LANGUAGE BangPatterns, FlexibleContexts #-}

-- | Builds a heap of one shape from about N objects. Usage: Shapes SHAPE N STEPS
--
-- With STEPS of 0 it prints the processor time of one major GC and waits for its input to end.
-- Otherwise it keeps the heap while it does that many steps of work that allocates.
import Control.Exception (evaluate)
import Control.Monad
import Data.Array
import Data.Array.IO
import Data.IORef
import Data.List (foldl', sort)
import qualified Data.Map.Strict as Map
import System.CPUTime (getCPUTime)
import System.Environment (getArgs)
import System.IO
import System.Mem (performMajorGC)

data Node = Node !Node !Node !Node !Node | Leaf

data Shape
  = Tree !(Map.Map Int Int)
  | List [Int]
  | Chain Int
  | Wide !(Array Int Int)
  | Shared !Node
  | Versions [Map.Map Int Int]

build :: String -> Int -> IO Shape
build "map" n = pure (Tree (foldl' (\m k -> Map.insert k (k + 1) m) Map.empty [1 .. n `div` 3]))
build "list" n = List <$> evaluate (foldl' (\rest !k -> k : rest) [] [1 .. n `div` 2])
build "chain" n = do
  counter <- newIORef 0
  forM_ [1 .. n] $ \_ -> modifyIORef counter (+ 1)
  Chain <$> readIORef counter
build "array" n = do
  slots <- newArray (1, n) 0 :: IO (IOArray Int Int)
  forM_ [1 .. n] $ \k -> writeArray slots k $! k
  Wide <$> freeze slots
build "shared" n = do
  nodes <- newArray (0, n) Leaf :: IO (IOArray Int Node)
  forM_ [1 .. n] $ \k -> do
    let earlier salt = readArray nodes ((k * salt) `mod` 2147483647 `mod` k)
    node <- Node <$> readArray nodes (k - 1) <*> earlier 1103515245 <*> earlier 742938285
      <*> earlier 1343714438
    writeArray nodes k $! node
  Shared <$> readArray nodes n
build "versions" n = Versions <$> evaluate (foldl' update [start] [1 .. n `div` 18])
  where
    start = Map.fromList [(k, k) | k <- [0 .. 65535]]
    update older k = let !new = Map.insert (k * 7919 `mod` 65536) k (head older) in new : older
build shape _ = fail ("unknown shape " ++ shape)

majorGc :: IO Double
majorGc = do
  start <- getCPUTime
  performMajorGC
  end <- getCPUTime
  pure (fromIntegral (end - start) / 1e12)

work :: Int -> Int
work steps = Map.foldl' (+) 0 (foldl' step Map.empty [1 .. steps])
  where
    step m k = Map.insertWith (+) (k * 7919 `mod` 509) (length (show k)) m

main :: IO ()
main = do
  [shape, n, steps] <- getArgs
  held <- build shape (read n) >>= evaluate >>= newIORef
  if steps == "0"
    then do
      times <- replicateM 3 majorGc
      print (sort times !! 1) >> hFlush stdout
      void isEOF
    else print (work (read steps))
  kept <- readIORef held
  putStrLn (case kept of Chain _ -> "lazy"; _ -> "strict")
