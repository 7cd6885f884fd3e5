-- | A callback is wrapped for C on each request and never freed: 8,000 are left at exit.
import Control.Exception (evaluate)
import Control.Monad
import Foreign.Ptr
import Rounds

foreign import ccall "wrapper" wrap :: (Int -> IO Int) -> IO (FunPtr (Int -> IO Int))
foreign import ccall "dynamic" call :: FunPtr (Int -> IO Int) -> Int -> IO Int

main :: IO ()
main = do
  fixed <- isFixed
  rounds $ \n -> forM_ [1 .. 200] $ \i -> do
    let context = show [n * i .. n * i + 5]
    _ <- evaluate (length context)
    callback <- wrap (\at -> pure $! fromEnum (context !! at))
    when (i == 1) $ void (call callback 3)
    when fixed $ freeHaskellFunPtr callback
