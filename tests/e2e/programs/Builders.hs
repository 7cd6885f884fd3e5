-- | Two loops keep their tables in an argument, where no variable can be watched.
import Control.Concurrent
import Control.Monad
import qualified Data.IntMap.Strict as I
import qualified Data.Map.Strict as M

data Span = Span !Int !Int
data Note = Note !Int !Int !Int

spans :: Chan Int -> M.Map Int Span -> IO ()
spans inbox open = do
  key <- readChan inbox
  when (key < 0) (print (sum [a + b | Span a b <- M.elems open]))
  spans inbox $! M.insert key (Span key (M.size open)) open -- builds Span

notes :: Chan Int -> I.IntMap Note -> IO ()
notes inbox kept = do
  key <- readChan inbox
  when (key < 0) (print (sum [a + b + c | Note a b c <- I.elems kept]))
  notes inbox $! (if even key then plain else urgent) key kept

plain, urgent :: Int -> I.IntMap Note -> I.IntMap Note
plain key = I.insert key (Note key key 0)
urgent key = I.insert key (Note key 0 key)
{-# NOINLINE plain #-}
{-# NOINLINE urgent #-}

main :: IO ()
main = do
  inboxes@[ofSpans, ofNotes] <- replicateM 2 newChan
  _ <- forkIO (spans ofSpans M.empty)
  _ <- forkIO (notes ofNotes I.empty)
  forM_ [1 .. 40] $ \step -> do
    forM_ [1 .. 500] $ \n -> forM_ inboxes (`writeChan` (step * 500 + n))
    threadDelay 25000
