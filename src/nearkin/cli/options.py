"""The options that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


class Votes(StrEnum):
    uniform = "uniform"
    distance = "distance"
    distance_squared = "distance_squared"


@dataclass(frozen=True)
class Source:
    """The file to search, how to read it, and how to measure the distance between its rows."""

    file: Annotated[Path, Argument(metavar="FILE", help="The table to search: CSV, TSV or Parquet.")]
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="gower; for numbers seuclidean, mahalanobis, euclidean, cosine or haversine; for flags "
            "jaccard; for labels hamming; and more. By default, predictions learn one and lists use gower.",
        ),
    ] = None
    setting: Annotated[
        list[str] | None,
        Option(metavar="NAME=N", help="A setting of the metric, such as p=3 for minkowski. Repeatable."),
    ] = None
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="COL=KIND",
            help="numeric, nominal, binary, asymmetric, date, identifier, or levels in order: size=S,M,L. "
            "Repeatable.",
        ),
    ] = None
    weight: Annotated[
        list[str] | None,
        Option(metavar="COL=W", help="How much a column counts; the others count 1. Repeatable."),
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave out a column, or several: a,b,c.")
    ] = None
    separator: Annotated[str | None, Option(metavar="CHAR", help="What separates cells, or 'tab'.")] = None
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: '.' or ','.")] = None
    dayfirst: Annotated[bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")] = None
    gap: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Marks a gap, instead of NA, null, ? and the like.")
    ] = None
    quotes: Annotated[bool | None, Option(help="Whether quotation marks enclose cells.")] = None
    keep_case: Annotated[bool, Option("--keep-case", help="'a' and 'A' are different categories.")] = False
    encoding: Annotated[str | None, Option(metavar="NAME", help="If not UTF-8: cp1252, utf-16...")] = None


@dataclass(frozen=True)
class Goal:
    """The column to predict, and the parts of the vote that are not to be tuned."""

    target: Annotated[str, Option(metavar="COL", help="The column to predict.")]
    task: Annotated[
        Task | None,
        Option(metavar="NAME", help="classification or regression. By default, guessed from the target."),
    ] = None
    k: Annotated[
        int | None,
        Option("-k", metavar="N", help="How many neighbours vote. By default, chosen on held-out rows."),
    ] = None
    votes: Annotated[
        Votes | None,
        Option(
            metavar="NAME",
            help="uniform, distance (1/d) or distance_squared. By default, chosen with k; uniform after -k.",
        ),
    ] = None


Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write CSV to this file.")]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter as its fields, and gather them again for the command."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    @wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})  # type: ignore[operator]
        command(**values)

    spread = [p for name in own for p in fields.get(name, {name: own[name]}).values()]
    gathered.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in spread}
    return gathered
