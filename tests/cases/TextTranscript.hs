-- | One strict Text is appended to for ever: the bytes grow, and the count of objects does not.
import Data.IORef
import qualified Data.Text as T
import Rounds

main :: IO ()
main = do
  fixed <- isFixed
  transcript <- newIORef T.empty
  let trim = if fixed then T.copy . T.takeEnd 400000 else id
  rounds $ \n -> do
    let message = T.replicate 40000 (T.pack (show (n + 1000000)))
    modifyIORef' transcript (trim . (<> message))
  readIORef transcript >>= print . T.length
