"""Click's commands, from functions whose parameters say how they are typed on the command line.

A parameter that is a dataclass stands for its fields, so a group of options is declared once.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click


class Option:
    """Annotates a parameter, which gives it its type, its default and, unless it has others, its spelling."""

    def __init__(
        self, *spellings: str, help: str, metavar: str | None = None, min: int | None = None
    ) -> None:
        self.spellings, self.help, self.metavar, self.min = spellings, help, metavar, min


class Argument(Option):
    """Annotates a parameter that is given by position."""


class Command(click.Command):
    """Its parameters are made when it is called, since making every command's would slow each one's start."""

    def __init__(self, function: Callable[..., None], epilog: str) -> None:
        callback = partial(_call, function)
        super().__init__(function.__name__, callback=callback, help=function.__doc__, epilog=epilog)
        self._function = function

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        self.params = self.params or list(_parameters(self._function))
        return super().get_params(ctx)


def _parameters(function: Any) -> Iterator[click.Parameter]:
    for each in inspect.signature(function).parameters.values():
        if is_dataclass(each.annotation):
            yield from _parameters(each.annotation)
        else:
            yield _parameter(each)


def _parameter(declared: inspect.Parameter) -> click.Parameter:
    kind, note = get_args(declared.annotation)
    if get_origin(kind) in (Union, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    is_list, is_required = get_origin(kind) is list, declared.default is declared.empty
    settings: dict[str, Any] = {
        "type": _type(kind, note.min),
        "required": is_required,
        "metavar": note.metavar,
        "help": note.help,
    }
    if not is_required:
        settings["default"] = declared.default
    if isinstance(note, Argument):
        return click.Argument([declared.name], nargs=-1 if is_list else 1, **settings)
    spellings = note.spellings or [f"--{declared.name.replace('_', '-')}"]
    settings |= {"is_flag": True} if kind is bool else {"multiple": is_list, "show_default": True}
    return click.Option([declared.name, *spellings], **settings)


def _type(kind: Any, least: int | None) -> Any:
    if get_origin(kind) is list:
        return _type(get_args(kind)[0], least)
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if kind is Path:
        return click.Path(readable=False, path_type=Path)
    return kind if least is None else click.IntRange(least)


def _call(function: Any, /, **values: Any) -> Any:
    return function(
        **{
            name: _call(each.annotation, **values) if is_dataclass(each.annotation) else _plain(values[name])
            for name, each in inspect.signature(function).parameters.items()
        }
    )


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value) or None
    # A shell leaves the ~ of --query=~/new.csv alone. Path's own method raises for Excel's ~$book.xlsx.
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111
