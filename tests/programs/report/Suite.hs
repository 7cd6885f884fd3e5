-- | A tasty suite in which one test holds much. The second kind of test names its own thread.
import Control.Concurrent
import Control.Exception (evaluate)
import GHC.Conc (labelThread)
import Test.Tasty
import Test.Tasty.HUnit

named :: TestName -> Assertion -> TestTree
named name body = testCase name $ do
  yield -- tasty gives the thread a label of its own first
  myThreadId >>= (`labelThread` name)
  body

{-# NOINLINE holds #-}
holds :: Int -> Assertion
holds size = do
  let numbers = [1 .. size]
  _ <- evaluate (sum numbers)
  threadDelay 300000
  length numbers @?= size

main :: IO ()
main = defaultMain $
  testGroup "suite" [testCase "plain" (holds 500000), named "keeps every order" (holds 500001)]
