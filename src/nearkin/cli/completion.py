"""Setting up the user's shell to complete commands and options."""

import os
import shlex
from pathlib import Path

import click
from click.shell_completion import get_completion_class
from platformdirs import user_data_path

#: For each shell, the variable that moves its start-up folder, the usual folder, and the file in it.
_STARTUP_FILES = {
    "bash": ("HOME", "", ".bashrc"),
    "zsh": ("ZDOTDIR", "", ".zshrc"),
    "fish": ("XDG_CONFIG_HOME", ".config", "fish/config.fish"),
}


def script(app: click.Command) -> str:
    """What the shell must run as it starts."""
    completer = get_completion_class(shell := _shell())
    assert completer
    # Zsh has no completion until it is asked for.
    opening = "(( $+functions[compdef] )) || { autoload -Uz compinit; compinit }\n" if shell == "zsh" else ""
    return opening + completer(app, {}, "nearkin", "_NEARKIN_COMPLETE").source()


def install(app: click.Command) -> str:
    """Save the script, have each new shell run it, and say so."""
    saved = user_data_path("nearkin", ensure_exists=True) / f"completion.{_shell()}"
    saved.write_text(script(app))
    variable, usual_folder, name = _STARTUP_FILES[_shell()]
    startup = Path(os.environ.get(variable) or Path.home() / usual_folder, name)
    startup.parent.mkdir(parents=True, exist_ok=True)
    line = os.fsencode(f"\nsource {shlex.quote(str(saved))}\n")
    if not startup.exists() or line not in startup.read_bytes():
        with startup.open("ab") as file:
            file.write(line)
    return f"Completion is set up in {startup}, and starts with the next shell."


def _shell() -> str:
    shell = Path(os.environ.get("SHELL", "")).name
    if shell not in _STARTUP_FILES:
        raise ValueError(f"Completion is set up for bash, zsh or fish, and SHELL names {shell!r}. Set it.")
    return shell
