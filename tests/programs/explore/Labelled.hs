-- | Holds a list until its input ends. Its thread's label is the first line of the input, or a
-- literal if that is empty.
import Control.Concurrent
import Control.Exception (evaluate)
import GHC.Conc (labelThread)
import System.IO

main :: IO ()
main = do
  user <- getLine
  myThreadId >>= (`labelThread` if null user then "the janitor" else user)
  let kept = [length user .. 200000]
  evaluate (sum kept) >>= print
  hFlush stdout
  _ <- isEOF
  print (length kept)
