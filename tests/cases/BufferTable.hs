-- | Each connection gets a buffer in a table that doubles, and its slot is never cleared.
import Control.Monad
import Data.Array.IO
import Data.IORef
import Data.Word
import Rounds

type Table = IOArray Int (Maybe (IOUArray Int Word8))

withRoomFor :: Int -> Table -> IO Table
withRoomFor slot table = do
  (_, top) <- getBounds table
  if slot <= top
    then pure table
    else do
      larger <- newArray (0, 2 * slot) Nothing
      forM_ [0 .. top] $ \i -> readArray table i >>= writeArray larger i
      pure larger

main :: IO ()
main = do
  fixed <- isFixed
  connections <- newIORef =<< newArray (0, 15) Nothing
  rounds $ \n -> forM_ [0 .. 49] $ \i -> do
    let slot = if fixed then i else n * 50 + i
    table <- withRoomFor slot =<< readIORef connections
    writeIORef connections table
    writeArray table slot . Just =<< newArray (0, 8000) 0
  readIORef connections >>= getBounds >>= print
