-- | No fault: a cache of 40,000 entries evicts its oldest, so its contents change but not its size.
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Rounds

data Cache = Cache {byKey :: !(Map.Map Int Int), byAge :: !(Map.Map Int Int)}

touch :: Int -> Int -> Cache -> Cache
touch now key (Cache keys ages) = evict (Cache (Map.insert key now keys) (Map.insert now key rest))
  where
    rest = maybe ages (`Map.delete` ages) (Map.lookup key keys)

evict :: Cache -> Cache
evict cache = case Map.minView (byAge cache) of
  Just (key, ages) | Map.size (byKey cache) > 40000 -> Cache (Map.delete key (byKey cache)) ages
  _ -> cache

main :: IO ()
main = do
  cache <- newIORef (Cache Map.empty Map.empty)
  rounds $ \n -> forM_ [n * 5000 .. n * 5000 + 4999] $ \now ->
    modifyIORef' cache (touch now (now * 7919 `mod` 1000003))
  readIORef cache >>= print . Map.size . byKey
