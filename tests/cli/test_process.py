"""What only a process of its own can show: imports, signals, pipes and terminals."""

import contextlib
import logging
import os
import pty
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nearkin import __version__
from nearkin.cli.commands import app
from nearkin.cli.notes import library_notes

NEARKIN = [sys.executable, "-m", "nearkin"]
RECOMMENDER = "nearkin.learning.recommending"
DEMO = Path(__file__).parents[2] / "examples" / "penguins.py"


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", {"numpy", "numba", "sklearn"}),
        ("fit fruit.csv --target fruit -o fruit.nk", {"sklearn", "rich", "pandas", RECOMMENDER}),
        ("impute fruit.csv", {"sklearn", "rich", "pandas"}),
        ("select fruit.csv --target fruit", {"sklearn", "rich", "pandas"}),
        ("describe fruit.csv", {"numba", "sklearn", "rich", "pandas", "pyarrow.compute"}),
        ("neighbors fruit.csv --row 0", {"sklearn", "rich", "pandas", "dask"}),
        ("predict fruit.csv --target fruit --query new.csv", {"sklearn", "rich", "pandas"}),
    ],
)
def test_a_command_loads_only_what_it_needs(command, unwanted):
    program = f"import sys, nearkin.cli; assert not nearkin.cli.main({command.split()}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    modules = set(done.stdout.splitlines()[-1].split())
    assert "click" in modules
    assert not modules & unwanted


def test_help_and_version(run):
    assert run("--version") == (0, f"nearkin {__version__}\n", "")
    assert run("") == run("--help")
    for command in app.commands:
        assert command in run("--help").out
        assert f"Examples:\n    nearkin {command}" in run(command, "--help").out


@pytest.mark.parametrize(
    ("line", "expected"),
    [("nearkin d", ["describe", "distances"]), ("nearkin predict a.csv --ex", ["--explain"])],
)
def test_a_shell_gets_completions(line, expected):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_NEARKIN_COMPLETE": "bash_complete"}
    done = subprocess.run(NEARKIN, env=os.environ | words, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [f"plain,{word}" for word in expected]


@pytest.mark.parametrize(
    ("shell", "startup"), [("bash", ".bashrc"), ("fish", ".config/fish/config.fish"), ("zsh", "dots/.zshrc")]
)
def test_completion_is_installed_once(run, folder, monkeypatch, shell, startup):
    for name, value in {"HOME": folder, "XDG_DATA_HOME": folder, "SHELL": f"/bin/{shell}"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("ZDOTDIR", str(Path(folder, "dots")))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    Path(".bashrc").write_text("# mine")
    assert run("--install-completion").status == run("--install-completion").status == 0
    [word, script] = shlex.split(Path(startup).read_text(), comments=True)
    assert (word, Path(script).read_text().strip()) == ("source", run("--show-completion").out.strip())
    assert f"{shell}_complete" in Path(script).read_text()
    assert Path(".bashrc").read_text().startswith("# mine")
    monkeypatch.setenv("SHELL", "/bin/csh")
    assert "bash, zsh or fish" in run("--install-completion").err


def test_compiling_is_announced_once(capsys, monkeypatch):
    monkeypatch.setattr("nearkin.cli.notes._CompileNotice.given", False)
    for kernel in ("first", "second"):
        with library_notes():
            logging.getLogger("nearkin.compiled").info("compiling %s", kernel)
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("Compiling")


@pytest.fixture
def ctrl_c_works():
    """A shell starts background jobs with Ctrl-C ignored, and their children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_works")
@pytest.mark.parametrize("interrupt", [False, True], ids=["closed pipe", "ctrl-c"])
def test_stopping_early_is_quiet(interrupt):
    Path("many.csv").write_text("x\n" + "".join(f"{row}\n" for row in range(200)))
    command = [*NEARKIN, "neighbors", "many.csv", "--query", "many.csv", "-k", "200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("query,")
        if interrupt:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        notes = process.stderr.read().splitlines()
    assert process.returncode == (130 if interrupt else 1)
    assert notes[-1].startswith("Gower distance")


def test_a_real_terminal_gets_a_progress_bar_and_a_table():
    screen, terminal = pty.openpty()
    command = [*NEARKIN, "predict", "fruit.csv", "--target", "fruit", "--query", "new.csv"]
    shown = b""
    with subprocess.Popen(
        command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert all(text in shown.decode() for text in ("100%", "───", "banana"))


def test_the_demo_runs():
    done = subprocess.run([sys.executable, DEMO], capture_output=True, text=True, check=True)
    assert all(text in done.stdout for text in ("A-17,Gentoo", "balanced accuracy", "predicted_g"))
