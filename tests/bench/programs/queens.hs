-- Backtracking over short lists.
safe :: Int -> Int -> [Int] -> Bool
safe _ _ [] = True
safe q d (p : rest) = q /= p && q /= p + d && q /= p - d && safe q (d + 1) rest

place :: Int -> Int -> [Int] -> Int
place n row placed = if row == n then 1 else try n row placed 1

try :: Int -> Int -> [Int] -> Int -> Int
try n row placed q =
  if q > n then 0
  else (if safe q 1 placed then place n (row + 1) (q : placed) else 0)
    + try n row placed (q + 1)

main :: IO ()
main = print (place 10 0 [])
