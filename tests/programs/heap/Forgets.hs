-- | Gives memory back to the OS, so that the heap has holes, and then forgets block groups.
--
-- Usage: Forgets [BLOCKS...]. It prints each group's descriptor.
import Control.Monad
import Foreign
import System.Environment
import System.Mem

foreign import ccall unsafe "allocGroup_lock" allocGroup :: Word -> IO (Ptr ())

main :: IO ()
main = do
  buffers <- replicateM 40 (mallocForeignPtrBytes 3000000) :: IO [ForeignPtr Word8]
  let kept = [b | (i, b) <- zip [1 :: Int ..] buffers, i `mod` 13 == 0]
  length kept `seq` replicateM_ 12 performMajorGC
  getArgs >>= mapM_ (allocGroup . read >=> print)
  performMajorGC
  mapM_ touchForeignPtr kept
