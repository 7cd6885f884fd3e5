{-# LANGUAGE ExistentialQuantification #-}

-- | Holds values of many types, each in a numbered Exhibit, and prints what `show` makes of each.
-- For those that `show` cannot take, it prints a pattern instead.
import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.ByteString.Char8 as B
import qualified Data.ByteString.Lazy.Char8 as BL
import Data.IORef
import Data.Int
import qualified Data.IntMap as IntMap
import qualified Data.IntSet as IntSet
import Data.List.NonEmpty (NonEmpty (..))
import qualified Data.Map as Map
import Data.Ratio
import qualified Data.Sequence as Seq
import qualified Data.Set as Set
import qualified Data.Text as T
import qualified Data.Text.Lazy as TL
import Data.Word
import Foreign.StablePtr
import GHC.Conc (labelThread)
import Numeric.Natural
import System.Environment (getArgs)
import System.IO

data Exhibit = forall a. Exhibit a {-# UNPACK #-} !Int

data Tree = Leaf | Node Tree Int Tree deriving (Show)

data Point = Point !Int !Double deriving (Show)

-- Their small fields share words, and a pointer lies before the fields that were declared first.
data V3 = V3 !Float !Float !Float deriving (Show)

data Pixel = Pixel !Word8 !Word8 !Word8 | Offset !Int32 deriving (Show)

data Tagged = Tagged !Int8 [Int] !Char !Word16
  !Double (Maybe Int) !Int32
  deriving (Show)

-- | What to hold, and what it should look like.
data Shown = forall a. Shown a String

shown :: Show a => a -> Shown
shown value = Shown value ("=" ++ show value)
{-# NOINLINE shown #-}

like :: String -> a -> Shown
like expected value = Shown value ("~" ++ expected)
{-# NOINLINE like #-}

values :: Int -> [Shown]
values n =
  [ shown (n - 1000), shown (Just (n - 3)), shown (maxBound - fromIntegral n :: Word)
  , shown (fromIntegral n - 5 :: Int8, fromIntegral n - 5 :: Int32, fromIntegral n + 200 :: Word8)
  , shown [x + fromIntegral n | x <- [0, 0.1, 0.05, -2.5, 1e7, 1234567, 1 / 3, 1 / 0, 5e-324 :: Double]]
  , shown (0.1 + fromIntegral n :: Float), shown (Point (n - 4) (2.5 + fromIntegral n))
  , shown (2 ^ (200 + n) :: Integer), shown (Just (negate (10 ^ (36 + n))) :: Maybe Integer)
  , shown (toInteger n - 7), shown (3 ^ (50 + n) :: Natural), shown (toInteger (n + 3) % 4)
  , shown (drop n "quote \" slash \\ \ESC[31m\n\NUL\DEL \SO\&H \128\&1"), shown (toEnum (n + 39) :: Char)
  , shown (T.drop (n + 2) (T.pack "a text\twith \ESC]0;x\a")), shown (T.take n (T.pack "empty"))
  , shown (B.drop (n + 1) (B.pack "\0bytes \200\&7\255"))
  , shown (BL.fromChunks (map B.pack (drop n ["two ", "chunks"])))
  , shown (TL.fromChunks (map T.pack (drop n ["lazy ", "text"])))
  , shown (Map.fromList [(k, show k) | k <- [n .. n + 9]]), shown (Set.fromList (drop n "set"))
  , shown (Just (Map.filter (> n) (Map.singleton 'k' n)))
  , shown (IntMap.fromList [(k * k * k, k) | k <- [n - 4 .. n + 4]])
  , shown (IntSet.fromList [n - 70, n - 1, n, 63, 64, 1000])
  , shown (Seq.fromList [n .. n + 70]), shown (Seq.fromList [Seq.fromList [1 .. k] | k <- [n .. 5]])
  , shown (Node (Node Leaf (n - 1) Leaf) 2 Leaf), shown (n :| [1, 2])
  , shown (V3 (fromIntegral n + 1) 2 (-3)), shown [Pixel (fromIntegral n + 1) 2 200, Offset (fromIntegral n - 1)]
  , shown (Tagged (fromIntegral n - 2) [n] 'x' 60000 0.1 (Just n) (-70000))
  , shown [Left n, Right (n == 0, ())], shown [[], [n]]
  , like "\"日本語 🎉 é\"" $! T.drop n (T.pack "日本語 🎉 é")
  , like "\"\\\\8238\"" $! T.drop n (T.pack "\8238")
  , like "\\[0(,0)+,\\.\\.\\.\\]" (let loop = n : loop in loop)
  , like "\\[0\\] \\+\\+ _<.*Values\\.hs:\\d+>" (n : reverse [n .. 99])
  , like "Just _<.*Values\\.hs:\\d+>" (Just (product [n .. 99]))
  ]
{-# NOINLINE values #-}

waitOn :: MVar () -> IO ()
waitOn gate = takeMVar gate >> putStrLn "woken"
{-# NOINLINE waitOn #-}

main :: IO ()
main = do
  hSetEncoding stdout utf8
  n <- length <$> getArgs
  variable <- newIORef $! n + 7
  gate <- newEmptyMVar
  queue <- newChan
  forM_ "ab" (writeChan queue $!)
  let mutable = [like "IORef 7" variable, like "MVar <empty>" gate, like "Chan \"ab\"" queue]
  exhibits <- forM (zip [0 ..] (values n ++ mutable)) $ \(i, Shown value text) -> do
    void (evaluate value)
    putStrLn text
    evaluate (Exhibit value i)
  void (newStablePtr exhibits >> newStablePtr gate)
  replicateM_ 20 (openFile "/dev/null" ReadMode >>= newStablePtr)
  forM_ [1 .. 5 :: Int] $ \i -> forkIO (waitOn gate) >>= (`labelThread` ("waiter " ++ show i))
  replicateM_ 10 yield
  putStrLn "ready" >> hFlush stdout
  void isEOF
