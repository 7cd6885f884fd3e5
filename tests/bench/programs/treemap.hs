{-# LANGUAGE BangPatterns #-}

-- A growing search tree: allocation and the collector.
data Tree = Leaf | Node !Tree !Int !Int !Tree

insert :: Int -> Int -> Tree -> Tree
insert !k !v Leaf = Node Leaf k v Leaf
insert !k !v (Node l key value r)
  | k < key = Node (insert k v l) key value r
  | k > key = Node l key value (insert k v r)
  | otherwise = Node l key (value + v) r

build :: Int -> Int -> Tree -> Tree
build !n !seed !tree =
  if n == 0 then tree
  else build (n - 1) ((seed * 48271) `mod` 2147483647) (insert (seed `mod` 1000003) n tree)

total :: Tree -> Int
total Leaf = 0
total (Node l key value r) = total l + key + value + total r

main :: IO ()
main = print (total (build 100000 1 Leaf))
