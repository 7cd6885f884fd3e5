-- | Sessions are added at login and never expire. Everything in them is evaluated.
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Rounds

data Session = Session {user :: !Int, lastSeen :: !Int, requests :: !Int}

main :: IO ()
main = do
  fixed <- isFixed
  sessions <- newIORef Map.empty
  rounds $ \now -> do
    forM_ [1 .. 5000] $ \i ->
      modifyIORef' sessions (Map.insert (now * 5000 + i) (Session i now 1))
    when fixed $ modifyIORef' sessions (Map.filter ((> now - 3) . lastSeen))
  readIORef sessions >>= print . sum . Map.map (\s -> user s + requests s)
