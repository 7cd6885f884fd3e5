"""The recipes of docs/building.md and of the report's advice, with the real cabal and stack."""

import json
import os
import re
import shutil
import tarfile

import pytest

from server import saved, stored
from support import ROOT, RTSCOPE, run

# Both tools get an empty network, so that neither can go looking for a package index.
OFFLINE = ("unshare", "--map-root-user", "--net")
OWN_LINE, DEPENDENCY_LINE = "Main.hs:16", "Tally.hs:7"
SETTINGS = {
    "cabal": ("cabal.project", "packages: .\n"),
    "stack": ("stack.yaml", "resolver: ghc-{version}\nsystem-ghc: true\ninstall-ghc: false\n"
                            "extra-deps: [../repository/tally-1.0.tar.gz]\n"),
}


class Project:
    """A program whose dependency comes as an archive, as one from Hackage does."""

    def __init__(self, folder, tool):
        shutil.copytree(ROOT / "tests" / "programs" / "recipes", folder, dirs_exist_ok=True)
        for name in "repository", "cabal":
            (folder / name).mkdir()
        with tarfile.open(folder / "repository" / "tally-1.0.tar.gz", "w:gz") as archive:
            archive.add(folder / "tally", "tally-1.0")
        (folder / "cabal" / "config").write_text(
            f"repository local\n  url: file+noindex://{folder}/repository\n")
        self.tool, self.folder = tool, folder / "app"
        self.environment = {**os.environ, "CABAL_DIR": str(folder / "cabal"), "TMPDIR": str(folder),
                            "STACK_ROOT": str(folder / "stack"), "XDG_CACHE_HOME": str(folder)}
        self.configure("")

    def configure(self, recipe):
        name, text = SETTINGS[self.tool]
        version = run("ghc", "--numeric-version").stdout.strip()
        (self.folder / name).write_text(text.format(version=version) + recipe)

    def run(self, *command, **options):
        done = run(*OFFLINE, *command, cwd=self.folder, env=self.environment, timeout=600,
                   **options)
        assert done.returncode == 0, done.stderr
        return done

    def build(self):
        self.run(self.tool, "build")
        if self.tool == "cabal":
            return self.run("cabal", "list-bin", "app").stdout.strip()
        return self.run("stack", "path", "--local-install-root").stdout.strip() + "/bin/app"

    def study(self, *command, **options):
        """The report on one line, and as JSON."""
        done = self.run(RTSCOPE, "run", "--json=report.json", *command, **options)
        return " ".join(done.stderr.split()), json.loads((self.folder / "report.json").read_text())

    def lines(self, program):
        return [self.study(program, part)[1]["findings"][0]["location"]
                for part in ("own", "dependency")]


def documented(tool):
    text = (ROOT / "docs" / "building.md").read_text()
    return re.search(rf"## {tool}\n.*?```\w+\n(.*?)```", text, re.S)[1]


def advised(tool, report):
    settings = re.findall(r"`(.*?)`", re.search(r"for lines, (.*?) cure ", report)[1])
    return ("\n  " if tool == "cabal" else "\n").join(settings) + "\n"


@pytest.mark.parametrize("tool", SETTINGS)
def test_the_advice_on_a_missing_line_gives_the_lines(tmp_path, tool):
    project = Project(tmp_path, tool)
    text, report = project.study(project.build(), "own")
    assert report["findings"][0]["location"] is None and SETTINGS[tool][0] in text
    project.configure(advised(tool, text))
    assert project.lines(project.build()) == [OWN_LINE, DEPENDENCY_LINE]


def test_the_recipe_for_cabal_holds_for_cabal_install(tmp_path):
    project = Project(tmp_path, "cabal")
    project.configure(documented("cabal"))
    project.run("cabal", "install", "--installdir=bin")
    assert project.lines("bin/app") == [OWN_LINE, DEPENDENCY_LINE]


def test_the_recipe_for_stack(tmp_path):
    project = Project(tmp_path, "stack")
    project.configure(documented("stack"))
    assert project.lines(project.build()) == [OWN_LINE, DEPENDENCY_LINE]


@pytest.mark.parametrize("tool, verb", [("cabal", "repl"), ("stack", "ghci")])
def test_the_interpreter_is_studied_and_nothing_else(tmp_path, tool, verb):
    held = "ref <- Data.IORef.newIORef 0\n"
    leak = ("Control.Monad.replicateM_ 40 (Control.Monad.replicateM_ 5000 "
            "(Data.IORef.modifyIORef ref (+ 1)) >> Control.Concurrent.threadDelay 30000)\n")
    text, report = Project(tmp_path, tool).study(tool, verb, input=held + leak)
    assert report["target"]["command"][0].endswith("ghc") and report["other_processes"] == []
    assert report["findings"][0]["kind"] == "thunk-chain"
    assert "interpreted code has no lines" in text and "-g1" not in text


@pytest.mark.parametrize("version, build, package, advice", [
    ("9.0.2", {"tool": "nix"}, "main", "enableDWARFDebugging"),
    ("9.6.6", {"tool": "stack"}, "main", "`ghc-options: {$everything: -finfo-table-map}`"),
    ("9.6.6", {"symbols": True}, "app-1.0-inplace", "`debug-info: 1`"),
    ("9.6.6", {"symbols": True}, "text-show-3.1-inplace-app", "`debug-info: 1`"),
    ("9.10.3", {"symbols": True}, "containers-0.7-inplace", "needs -g1 or -finfo-table-map"),
    ("9.6.6", {"symbols": True}, "main", "needs -g1 or -finfo-table-map"),
    ("9.0.2", {"tool": "cabal", "lines": True}, "main", "dependencies, add `package *`"),
])
def test_the_advice_fits_the_tool_and_the_compiler(tmp_path, version, build, package, advice):
    report = stored()
    report["target"].update(version=version, build=build)
    report["findings"] = [{"kind": "thunk-chain", "bytes": 1 << 20}]
    report["peak"]["census"] = [{"name": f"{package}:Main.Entry", "bytes": 8}]
    assert advice in " ".join(run(RTSCOPE, "report", saved(tmp_path, report)).stdout.split())
