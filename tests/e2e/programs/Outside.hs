-- | Ways to use more and more resident memory. Only "leak" loses 2 MiB of the C heap each round.
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.ByteString as Bytes
import Data.IORef
import Foreign.Marshal.Alloc
import Foreign.Marshal.Utils
import Rounds
import System.Environment (getArgs)
import System.Mem (performMajorGC)

mebibyte :: Int
mebibyte = 1024 * 1024

main :: IO ()
main = do
  [manner] <- getArgs
  kept <- newIORef []
  let filled size = mallocBytes size >>= \p -> p <$ fillBytes p 1 size
      bytes n size = evaluate (Bytes.replicate size (fromIntegral n))
  rounds $ \n -> case manner of
    "leak" -> replicateM_ 1024 (filled 2048)
    "freed" -> replicateM 1024 (filled 2048) >>= mapM_ free
    "untouched" -> void (mallocBytes (8 * mebibyte))
    "returned" -> bytes n (n * 2 * mebibyte) >> performMajorGC
    _ -> bytes n (2 * mebibyte) >>= \new -> modifyIORef kept (new :)
  readIORef kept >>= print . length
