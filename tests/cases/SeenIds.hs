-- | A loop's argument gains an entry for each message. No variable or field holds it.
{-# LANGUAGE BangPatterns #-}
import Control.Concurrent
import Control.Monad
import qualified Data.Set as Set
import Rounds

data Message = Message {ident :: !Int, body :: !Int} | Stop

dedupe :: Bool -> MVar Message -> MVar Int -> IO ()
dedupe fixed inbox done = go Set.empty 0
  where
    go !seen !total = do
      message <- takeMVar inbox
      case message of
        Stop -> putMVar done (total + Set.size seen)
        Message i b
          | i `Set.member` seen -> go seen total
          | otherwise -> go (trim (Set.insert i seen)) (total + b) -- culprit
    trim s = if fixed && Set.size s > 500 then Set.deleteMin s else s

main :: IO ()
main = do
  fixed <- isFixed
  inbox <- newEmptyMVar
  done <- newEmptyMVar
  _ <- forkIO (dedupe fixed inbox done)
  rounds $ \n -> forM_ [1 .. 1000] $ \k -> putMVar inbox (Message (n * 1000 + k) k)
  putMVar inbox Stop
  takeMVar done >>= print
