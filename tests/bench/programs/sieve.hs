-- Lazy infinite lists and unknown calls.
from :: Int -> [Int]
from n = n : from (n + 1)

keep :: (Int -> Bool) -> [Int] -> [Int]
keep wanted (x : rest) = if wanted x then x : keep wanted rest else keep wanted rest

sieve :: [Int] -> [Int]
sieve (p : rest) = p : sieve (keep (\x -> x `mod` p /= 0) rest)

nth :: Int -> [Int] -> Int
nth n (x : rest) = if n == 0 then x else nth (n - 1) rest

main :: IO ()
main = print (nth 2000 (sieve (from 2)))
