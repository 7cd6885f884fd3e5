-- | Data in the containers of common libraries. The argument chooses one.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Monad
import Control.Reaper
import Data.Array.IO
import qualified Data.HashTable.IO as Table
import Data.IORef
import qualified Data.Map.Strict as Map
import Rounds
import System.Environment (getArgs)

-- | Its first sweep comes long after the program has ended.
reaped :: Int -> IO ()
reaped size = do
  reaper <- mkReaper defaultReaperSettings {reaperAction = mkListAction (const (pure Nothing))}
  rounds $ \n -> forM_ [n .. n + size] (reaperAdd reaper)
  reaperStop reaper >>= print . length

tabled :: IO ()
tabled = do
  table <- Table.new :: IO (Table.BasicHashTable Int Double)
  rounds $ \n -> forM_ [n * 5000 .. n * 5000 + 4999] $ \k -> Table.insert table k $! fromIntegral k
  Table.lookup table 5000 >>= print

data Client = Client {inbox :: TChan Int}

-- | No client reads its channel, which lies deep inside the structure that holds them all.
broadcast :: IO ()
broadcast = do
  news <- newBroadcastTChanIO
  clients <- newIORef Map.empty
  rounds $ \n -> do
    forM_ [1 .. 20] $ \k -> do
      channel <- atomically (dupTChan news)
      modifyIORef' clients (Map.insert (20 * n + k) [Just (Client channel)])
      replicateM_ 100 (atomically (writeTChan news n))
  readIORef clients >>= mapM_ (mapM_ (mapM_ (atomically . isEmptyTChan . inbox)))

-- | Each thread on the MVar has a watcher that waits for it in a transaction.
watched :: IO ()
watched = do
  gate <- newEmptyMVar
  rounds $ \_ -> replicateM_ 200 $ do
    done <- newTVarIO False
    _ <- forkIO (readMVar gate >> atomically (writeTVar done True))
    forkIO (atomically (readTVar done >>= check))
  -- The gate stays alive and shut: threads that end before the exit are no leak.
  isEmptyMVar gate >>= print

-- | Appends to an unboxed array for so many rounds, and doubles it when it is full.
buffered :: Int -> IO ()
buffered busyRounds = do
  buffer <- newArray (1, 1000) 0 >>= newIORef :: IO (IORef (IOUArray Int Int))
  rounds $ \n -> when (n <= busyRounds) $ forM_ [n * 20000 - 19999 .. n * 20000] $ \k -> do
    old <- readIORef buffer
    (_, size) <- getBounds old
    when (k > size) $ do
      new <- newArray (1, 2 * size) 0
      forM_ [1 .. size] $ \i -> readArray old i >>= writeArray new i
      writeIORef buffer new
    readIORef buffer >>= \current -> writeArray current k k
  readIORef buffer >>= getBounds >>= print

main :: IO ()
main = getArgs >>= \arguments -> case arguments of
  ["reaper", size] -> reaped (read size)
  ["buffer", busyRounds] -> buffered (read busyRounds)
  ["broadcast"] -> broadcast
  ["watched"] -> watched
  _ -> tabled
