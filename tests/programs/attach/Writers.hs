-- | Leaks in one way for each argument. The line that adds is marked, and so is one that trims.
-- Each has a healthy neighbour that does the same thing more often.
import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.IntMap.Strict as I
import qualified Data.Map.Strict as M
import Foreign hiding (void)
import System.Environment
import System.IO
import System.Mem
import System.Mem.Weak
import System.Posix.Signals

foreign import ccall unsafe "malloc" obtain :: Int -> IO (Ptr ())

data Entry = Entry !Int !Int !Int

data Store = Store {recent :: !(TVar (M.Map Int Entry)), everyone :: !(TVar (M.Map Int Entry))}

remember :: IORef (I.IntMap Entry) -> Int -> IO ()
remember table n = do
  modifyIORef' table (I.insert n (Entry n n n)) -- adds ioref
{-# NOINLINE remember #-}

forget :: IORef (I.IntMap Entry) -> Int -> IO ()
forget table n = when (n `mod` 3 /= 0) $ do
  modifyIORef' table (I.delete n) -- trims ioref
{-# NOINLINE forget #-}

push :: IORef [Entry] -> Int -> IO ()
push list n = do
  let entry = Entry n n n
  entry `seq` atomicModifyIORef' list (\old -> (entry : old, ())) -- adds atomic
{-# NOINLINE push #-}

pop :: IORef [Entry] -> Int -> IO ()
pop list n = when (n `mod` 3 /= 0) $ do
  atomicModifyIORef' list (\old -> (drop 1 old, ())) -- trims atomic
{-# NOINLINE pop #-}

file :: MVar (M.Map Int Entry) -> Int -> IO ()
file table n = do
  modifyMVar_ table (\old -> pure $! M.insert n (Entry n n n) old) -- adds mvar
{-# NOINLINE file #-}

login :: Store -> Int -> IO ()
login store n = atomically $ do
  known <- M.member n <$> readTVar (everyone store)
  unless known $ do
    modifyTVar' (recent store) (M.insert (n `mod` 500) (Entry n n n))
    modifyTVar' (everyone store) (M.insert n (Entry n n n)) -- adds tvar
{-# NOINLINE login #-}

send :: Chan Entry -> Int -> IO Int
send bus n = do
  writeChan bus $! Entry n n n -- adds chan
  pure $! n + 1
{-# NOINLINE send #-}

publish :: TChan Entry -> Int -> IO ()
publish bus n = do
  atomically (writeTChan bus $! Entry n n n) -- adds tchan
{-# NOINLINE publish #-}

enqueue :: TQueue Entry -> Int -> IO ()
enqueue queue n = do
  atomically (writeTQueue queue $! Entry n n n) -- adds tqueue
{-# NOINLINE enqueue #-}

wait :: Int -> IO ()
wait n = do
  expired <- registerDelay (600000000 + n) -- adds timer
  void (readTVarIO expired)
{-# NOINLINE wait #-}

borrowPointer, keepPointer, runBriefly, borrowMemory, keepMemory :: Int -> IO ()
borrowPointer n = newStablePtr (Just n) >>= freeStablePtr
keepPointer n = do
  pointer <- newStablePtr (Entry n n n) -- adds stable
  void (deRefStablePtr pointer >>= evaluate)
runBriefly n = void (forkIO (void (evaluate (n + 1)))) >> when (n `mod` 100 == 0) yield
borrowMemory n = mallocBytes 16384 >>= \p -> poke p n >> free p
keepMemory n = do
  bytes <- mallocBytes 8192 -- adds malloc
  fillBytes bytes (fromIntegral n) 8192
{-# NOINLINE borrowPointer #-}
{-# NOINLINE keepPointer #-}
{-# NOINLINE runBriefly #-}
{-# NOINLINE borrowMemory #-}
{-# NOINLINE keepMemory #-}

-- | The line that adds the most names no known operation, and one that adds a little does.
keepForeign, keepLittle :: Int -> IO ()
keepForeign n = obtain 4096 >>= \bytes -> fillBytes bytes (fromIntegral n) 4096 -- adds foreign
keepLittle n = mallocBytes 16 >>= (`poke` n)
{-# NOINLINE keepForeign #-}
{-# NOINLINE keepLittle #-}

block :: MVar () -> IO ()
block gate = do
  thread <- forkIO (readMVar gate) -- adds threads
  void (evaluate thread)
{-# NOINLINE block #-}

observe :: IORef Int -> Int -> IO ()
observe key n = do
  weak <- mkWeakIORef key (print n) -- adds weak
  void (deRefWeak weak)
{-# NOINLINE observe #-}

stepOf :: String -> IO (Int -> IO ())
stepOf "ioref" = newIORef I.empty >>= \t -> pure (\n -> remember t n >> forget t n)
stepOf "atomic" = newIORef [] >>= \l -> pure (\n -> push l n >> pop l n)
stepOf "mvar" = file <$> newMVar M.empty
stepOf "tvar" = login <$> (Store <$> newTVarIO M.empty <*> newTVarIO M.empty)
stepOf "chan" = do
  bus <- newChan
  mine <- dupChan bus
  _ <- newStablePtr bus
  pure (\n -> send bus n >> readChan mine >>= void . evaluate)
stepOf "tchan" = do
  bus <- newTChanIO
  mine <- atomically (dupTChan bus)
  _ <- newStablePtr bus
  pure (\n -> publish bus n >> atomically (readTChan mine) >>= void . evaluate)
stepOf "tqueue" = newTQueueIO >>= \q -> newStablePtr q >> pure (enqueue q)
stepOf "timer" = pure wait
stepOf "stable" = pure (\n -> borrowPointer n >> borrowPointer (-n) >> keepPointer n)
stepOf "malloc" = pure (\n -> borrowMemory n >> when (n `mod` 3 == 0) (keepMemory n))
stepOf "foreign" = pure (\n -> keepForeign n >> keepLittle n)
stepOf "threads" = newEmptyMVar >>= \g -> pure (\n -> runBriefly n >> when (even n) (block g))
stepOf "weak" = observe <$> newIORef 0
stepOf other = fail other

-- | Arguments: the kind of leak, the number of steps, and then the signals to count. It prints
-- their number at its end, and on SIGUSR1.
main :: IO ()
main = lookupEnv "CROWD" >>= maybe work ((`afterCrowd` work) . read)

work :: IO ()
{-# NOINLINE work #-}
work = do
  kind : steps : signals <- getArgs
  seen <- newIORef (0 :: Int)
  forM_ signals $ \s -> installHandler (read s) (Catch (modifyIORef' seen (+ 1))) Nothing
  _ <- installHandler sigUSR1 (Catch (readIORef seen >>= print >> hFlush stdout)) Nothing
  step <- stepOf kind
  _ <- newStablePtr step
  performGC >> performGC
  forM_ [1 .. read steps] $ \turn -> do
    forM_ [1 .. 600] $ \i -> step (600 * turn + i) -- calls
    threadDelay 25000
  readIORef seen >>= print

-- | Runs an action in an OS thread that is younger than a crowd of others.
afterCrowd :: Int -> IO () -> IO ()
afterCrowd size action = do
  started <- newEmptyMVar
  replicateM_ size (forkOS (putMVar started () >> threadDelay maxBound) >> takeMVar started)
  _ <- forkOS (action >> putMVar started ())
  takeMVar started
