"""The options that several commands share, each declared once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from nearkin.cli.parameters import Argument, Option

Votes = Literal["uniform", "distance", "distance_squared"]
Task = Annotated[
    Literal["classification", "regression"] | None,
    Option(metavar="NAME", help="classification or regression. By default, guessed from the target."),
]


@dataclass(frozen=True)
class Reading:
    """How to read every file that a command is given, where the files themselves leave it open."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook to read.")] = None
    separator: Annotated[str | None, Option(metavar="CHAR", help="What separates cells, or 'tab'.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: '.' or ','.")] = None
    dayfirst: Annotated[bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")] = None
    gap: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Marks a gap, instead of NA, null, ? and the like.")
    ] = None
    quotes: Annotated[
        bool | None, Option("--quotes/--no-quotes", help="Whether quotation marks enclose cells.")
    ] = None
    keep_case: Annotated[bool, Option("--keep-case", help="'a' and 'A' are different categories.")] = False
    encoding: Annotated[str | None, Option(metavar="NAME", help="As Python names it: cp1251, sjis...")] = None


@dataclass(frozen=True)
class Source:
    """The main file, and the kinds of its columns."""

    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="CSV, TSV, Excel, JSON Lines or Parquet, a folder of texts, or - for standard input.",
        ),
    ]
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="COL=KIND",
            help="numeric, nominal, binary, asymmetric, date, text, identifier, or levels in order: "
            "size=S,M,L. Repeatable.",
        ),
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave out a column, or several: a,b,c.")
    ] = None
    reading: Reading = Reading()


@dataclass(frozen=True)
class Distance:
    """How to measure the distance between rows."""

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
    weight: Annotated[
        list[str] | None,
        Option(metavar="COL=W", help="How much a column counts; the others count 1. Repeatable."),
    ] = None


@dataclass(frozen=True)
class Goal:
    """The column to predict, and the parts of the vote that are not to be tuned."""

    target: Annotated[str | None, Option(metavar="COL", help="The column to predict.")] = None
    task: Task = None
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
    distance: Distance = Distance()


@dataclass(frozen=True)
class Output:
    """Where a result goes, and in what form."""

    path: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None
    format: Annotated[
        Literal["csv", "json", "jsonl", "parquet"] | None,
        Option(metavar="NAME", help="csv, json, jsonl or parquet. By default, by the file's name, or csv."),
    ] = None


Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on this Dask cluster, or on a 'local' one, as huge files do."),
]
Device = Annotated[
    Literal["cpu", "cuda"],
    Option(metavar="NAME", help="cpu, or cuda to search with an NVIDIA GPU. The answers are the same."),
]
Positive = Annotated[
    str | None,
    Option(metavar="LABEL", help="The class of interest. By default Yes, True or 1, or else the rarest."),
]
