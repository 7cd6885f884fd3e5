-- | Log lines pile up as strict ByteStrings. Their pinned blocks are full, so this is plain growth.
import Control.Concurrent.MVar
import Control.Monad
import qualified Data.ByteString as B
import Data.Sequence (Seq, (|>))
import qualified Data.Sequence as Seq
import Rounds

main :: IO ()
main = do
  fixed <- isFixed
  history <- newMVar (Seq.empty :: Seq B.ByteString)
  let trim entries = if fixed then Seq.drop (Seq.length entries - 1000) entries else entries
  rounds $ \n -> forM_ [1 .. 1500] $ \i -> modifyMVar_ history $ \entries -> do
    let line = B.replicate (200 + i `mod` 40) (fromIntegral n)
    pure $! line `seq` trim (entries |> line)
  readMVar history >>= print . sum . fmap B.length
