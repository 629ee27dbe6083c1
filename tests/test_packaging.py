"""What a user gets from pip. Nothing is downloaded, so the dependencies are those of the tests."""

import re
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

from tests.manual.pages import PAGES, shell_examples
from tests.processes import ROOT

OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--no-cache-dir", "--quiet"]


def run_module(*words, cwd=ROOT):
    subprocess.run([sys.executable, "-m", *words], cwd=cwd, check=True)


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in paths}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The source archive, unpacked."""
    folder = tmp_path_factory.mktemp("archive")
    run_module("hatchling", "build", "--target=sdist", f"--directory={folder}")
    [archive] = folder.iterdir()
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder / archive.name.removesuffix(".tar.gz")


def test_the_source_archive_holds_the_project_and_nothing_else(source):
    folders = {".ci", "benchmarks", "docs", "examples", "src", "tests"}
    files = {".gitignore", "CHANGELOG.md", "LICENSE", "Makefile", "PKG-INFO", "README.md", "pyproject.toml"}
    assert {path.name for path in source.iterdir()} == folders | files


@pytest.mark.parametrize(
    "words", [example.words for page in PAGES for example in shell_examples(page, "pip")], ids=" ".join
)
def test_the_manuals_installs_give_the_package_and_its_command(source, tmp_path, words):
    extras = tomllib.loads((source / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"\w+", words[-1])) <= set(extras), "pip only warns of an unknown extra"

    run_module(*words, *OFFLINE, f"--target={tmp_path}", cwd=source)
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".dist-info"} == {"bin", "nearkin"}
    assert files_in(tmp_path / "nearkin") == files_in(ROOT / "src" / "nearkin")
    command = [tmp_path / "bin" / "nearkin", "--version"]
    shown = subprocess.check_output(command, env={"PYTHONPATH": str(tmp_path)}, cwd=tmp_path, text=True)
    assert shown.split() == source.name.split("-")
