"""Each place's file from the top of a project whose two packages both have src/Types.hs."""

import shutil

import pytest

from compilers import compilers
from stepper import Stepper
from support import report_of, run

TYPES = """module Types (Sum (..), {name}) where

import Control.Monad
import Data.IORef

data Sum = Sum {{ {name}Total :: Integer, {name}Note :: String }}

{name} :: Integer -> IO Sum
{name} count = do
  total <- newIORef 0
  forM_ [1 .. count] $ \\i -> modifyIORef total (+ i) -- the lazy sum of {name}
  (`Sum` show count) <$> readIORef total
{{-# NOINLINE {name} #-}}
"""

MAIN = """import Control.Exception
import Control.Monad
import Foreign.StablePtr
import System.IO
import Types

foreign import ccall holdCore :: IO ()

main :: IO ()
main = forever $ do
  which <- getLine
  when (which == "core") holdCore
  when (which == "shop") $ void (newStablePtr =<< evaluate =<< shop 200000)
  putStrLn "1" >> hFlush stdout
"""

FOLDERS = {"core": "libs/core", "shop": "shop"}
CORE = """module Core () where
import Control.Exception
import Foreign.StablePtr
import Types

foreign export ccall holdCore :: IO ()
holdCore :: IO ()
holdCore = core 200000 >>= evaluate >>= newStablePtr >> pure ()
"""


def build(top, compiler, flag):
    """As cabal would, which does not know every compiler: each package in its own folder. The two
    Types.hs have their tokens in the same columns."""
    files = {"cabal.project": "", "libs/core/core.cabal": "", "shop/shop.cabal": "",
             "libs/core/src/Core.hs": CORE, "libs/core/src/Types.hs": TYPES.format(name="core"),
             "shop/src/Main.hs": MAIN, "shop/src/Types.hs": TYPES.format(name="shop")}
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    core, shop = (top / "dist-newstyle" / "build" / f"{name}-0.1" for name in FOLDERS)
    shop.mkdir(parents=True)
    for package, words in (
            ("core", ["-outputdir", core, "-this-unit-id", "core-0.1-inplace", "Core"]),
            ("shop", ["-outputdir", shop, "-rtsopts", "-o", shop / "shop", "src/Main.hs",
                      core / "Core.o", core / "Types.o"])):
        done = run(compiler.command, "-O", flag, "-isrc", *words, cwd=top / FOLDERS[package])
        assert done.returncode == 0, done.stderr
    return shop / "shop"


def assert_is_of(package, report, under=""):
    [finding] = report["findings"]
    assert finding["file"] == f"{under}{FOLDERS[package]}/src/Types.hs"
    assert finding["source"].endswith(package) and f"Sum.{package}Total" in finding["holder"]
    assert not any("source text" in note for note in report["notes"])


BUILDS = [(compilers()[0], "-g1")] + [
    (compiler, "-finfo-table-map") for compiler in compilers() if compiler.numbers >= (9, 6)]


@pytest.mark.parametrize("compiler, flag", BUILDS, ids=str)
def test_two_files_of_one_name_are_told_apart(compiler, flag, tmp_path):
    top = tmp_path / "project"
    program = build(top, compiler, flag)
    for package in FOLDERS:
        with Stepper(program, tmp_path) as stepper:
            stepper.do(package)
            assert_is_of(package, report_of(tmp_path, f"--save={package}.core",
                                            stepper.process.pid, command="attach")[1])
    checkout = tmp_path / "checkout"
    shutil.copytree(top, checkout / "haskell", copy_function=shutil.copy,
                    ignore=shutil.ignore_patterns("dist-newstyle"))
    (checkout / ".git").mkdir()
    for package in "libs", "shop":
        shutil.rmtree(top / package)
    for package in FOLDERS:
        for given in checkout, checkout / "haskell" / "shop":
            _, report = report_of(tmp_path, f"--source={given}", f"{package}.core", command="core")
            assert_is_of(package, report, "haskell/")
    assert report_of(tmp_path, "shop.core", command="core")[1]["findings"][0]["file"] is None
