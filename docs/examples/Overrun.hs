-- A C function writes past the end of a Haskell buffer, and so into the next one. Nothing crashes,
-- but the second line of output is wrong. docs/gdb.md tracks it down.
module Main (main) where

import Foreign
import Foreign.C

foreign import ccall "strcpy" strcpy :: CString -> CString -> IO ()

data User = User {name, role :: !(ForeignPtr CChar)}

store :: ForeignPtr CChar -> String -> IO ()
store field text = withForeignPtr field $ \to -> withCString text (strcpy to)
{-# NOINLINE store #-}

newUser :: String -> IO User
newUser called = do
  user <- User <$> mallocForeignPtrBytes 16 <*> mallocForeignPtrBytes 16
  store (role user) "guest"
  store (name user) called
  pure user
{-# NOINLINE newUser #-}

main :: IO ()
main = do
  user <- newUser "Augusta Ada King, Countess of Lovelace"
  mapM_ (\field -> putStrLn =<< withForeignPtr (field user) peekCString) [name, role]
