{-# LANGUAGE BangPatterns, FlexibleContexts, RankNTypes #-}

-- | Builds a heap of one shape from about N objects. Usage: Shapes SHAPE N STEPS [steady|growing]
--
-- With STEPS of 0 it prints the processor time of the fastest of five major GCs, and waits for
-- its input to end. Otherwise it keeps the heap while it does that many steps of work that
-- allocates. With "growing" it builds the heap in the course of that work, and not before it.
import Control.Exception (evaluate)
import Control.Monad
import Data.Array
import Data.Array.IO
import Data.IORef
import Data.List (foldl')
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

-- | Folds over 1 to n, and calls the action after each thousandth of them.
type Loop = forall a. Int -> a -> (a -> Int -> IO a) -> IO a

loopWith :: IO () -> Loop
loopWith between n start step = foldM part start [0 .. 999]
  where
    part acc i = foldM strictly acc [i * n `div` 1000 + 1 .. (i + 1) * n `div` 1000] <* between
    strictly acc k = step acc k >>= evaluate

build :: Loop -> String -> Int -> IO Shape
build loop "map" n = Tree <$> loop (n `div` 3) Map.empty (\m k -> pure (Map.insert k (k + 1) m))
build loop "list" n = List <$> loop (n `div` 2) [] (\rest !k -> pure (k : rest))
build loop "chain" n = do
  counter <- newIORef 0
  loop n () $ \_ _ -> modifyIORef counter (+ 1)
  Chain <$> readIORef counter
build loop "array" n = do
  slots <- newArray (1, n) 0 :: IO (IOArray Int Int)
  loop n () $ \_ k -> writeArray slots k $! k
  Wide <$> freeze slots
build loop "shared" n = do
  nodes <- newArray (0, n) Leaf :: IO (IOArray Int Node)
  loop n () $ \_ k -> do
    let earlier salt = readArray nodes ((k * salt) `mod` 2147483647 `mod` k)
    node <- Node <$> readArray nodes (k - 1) <*> earlier 1103515245 <*> earlier 742938285
      <*> earlier 1343714438
    writeArray nodes k $! node
  Shared <$> readArray nodes n
build loop "versions" n = Versions <$> loop (n `div` 18) [start] update
  where
    start = Map.fromList [(k, k) | k <- [0 .. 65535]]
    update older k = (: older) <$> evaluate (Map.insert (k * 7919 `mod` 65536) k (head older))
build _ shape _ = fail ("unknown shape " ++ shape)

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
  shape : n : steps : manner <- getArgs
  total <- newIORef 0
  let labour count = readIORef total >>= \t -> writeIORef total $! t + work (count + t `mod` 2)
      growing = manner == ["growing"]
      between = when growing (labour (read steps `div` 1000))
  held <- build (loopWith between) shape (read n) >>= evaluate >>= newIORef
  if steps == "0"
    then do
      times <- replicateM 5 majorGc
      print (minimum times) >> hFlush stdout
      void isEOF
    else unless growing $ labour (read steps)
  kept <- readIORef held
  readIORef total >>= print
  putStrLn (case kept of Chain _ -> "lazy"; _ -> "strict")
