"""From options to the table, the queries and the measure."""

import inspect
import math
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Source
from nearkin.measures import Canberra, FittedMeasure, Haversine, Interval, Metric, Ordinal, by_name
from nearkin.measures.binary import BinaryMeasure
from nearkin.measures.names import measures_by_name
from nearkin.tables import Schema, Table, read_table

EARTH_RADIUS_KM = 6371.0088
_SETTINGS = {"p", "base", "radius", "count", "match_weight", "mismatch_weight", "low", "high"}


class Queries(NamedTuple):
    """A query file, matched with the table that it will search."""

    table: Table
    """Every column of the file."""
    rows: Table
    """The same rows, as the index takes them."""
    counterparts: dict[Any, Any]
    """For each column of the source that the file has, its name in the file."""
    carried: list[Any]
    """The file's columns that take no part in the distance, such as identifiers."""


def read_source(source: Source) -> Table:
    """Read the table to search, with the kinds that the options declare."""
    kinds: dict[str, str | list[str]] = {}
    for name, kind in _pairs(source.kind, "--kind", "zip=nominal"):
        kinds[name] = [level.strip() for level in kind.split(",")] if "," in kind else kind
    for names in source.ignore or ():
        kinds |= dict.fromkeys(names.split(","), "ignore")
    table = _read(source.file, source, kinds=kinds)
    if not len(table):
        raise ValueError(f"{source.file} has a header but no rows.")
    return table


def read_queries(path: Path, source: Source, whole: Table, searched: Table) -> Queries:
    """Read a query file as the source was read. `searched` is the whole source less any target."""
    rows = table = _read(path, source, like=searched)
    if table.named and whole.named:
        counterparts = {name: name for name in whole.names if name in table}
    else:
        # Without names, only the count of columns tells whether the target is among them.
        layout = whole if len(table.names) == len(whole.names) else searched
        if len(table.names) != len(layout.names):
            raise ValueError(
                f"{path} has {counted(len(table.names), 'column')} and {source.file} has {len(whole.names)}. "
                "Give both files a header, or the same columns in the same order."
            )
        if layout is not searched:
            table = _read(path, source, like=whole)
        counterparts = dict(zip(layout.names, table.names, strict=True))
        rows = table.select([counterparts[name] for name in searched.names])
    measured = {counterparts.get(name) for name in set(searched.names) - set(searched.ignored)}
    return Queries(table, rows, counterparts, [name for name in table.names if name not in measured])


def _read(path: Path, source: Source, **options: Any) -> Table:
    return read_table(
        path,
        separator="\t" if source.separator in ("tab", r"\t") else source.separator,
        header=source.header,
        decimal=source.decimal,
        dayfirst=source.dayfirst,
        gaps=source.gap,
        quotes=source.quotes,
        keep_case=source.keep_case,
        encoding=source.encoding or "utf-8-sig",
        **options,
    )


def choose_metric(source: Source) -> Metric:
    """Return the measure that the options describe."""
    weights = {
        name: _number(text, f"The weight of {name!r}")
        for name, text in _pairs(source.weight, "--weight", "age=2")
    }
    given = {
        name.strip(): _number(text, f"The setting {name!r}")
        for name, text in _pairs(source.setting, "--setting", "p=3")
    }
    name = (source.metric or "gower").strip().lower()
    if name == "auto" and not weights and not given:
        return name
    name = "gower" if name == "auto" else name
    if name in Ordinal.names:
        raise ValueError("For ordered levels, use --metric gower and list them, as in --kind size=S,M,L.")
    fields = set(inspect.signature(measures_by_name().get(name) or type(by_name(name))).parameters)
    if weights and "weights" not in fields:
        raise ValueError(f"The metric {name!r} takes no --weight. Use --ignore to leave a column out.")
    if unknown := given.keys() - (known := fields & _SETTINGS):
        choices = listed(sorted(known)) if known else "none"
        raise ValueError(f"The metric {name!r} has no setting {min(unknown)!r}. It has {choices}.")
    defaults: dict[str, Any] = {"degrees": True, "radius": EARTH_RADIUS_KM} if name == "haversine" else {}
    return by_name(name, **defaults | given | ({"weights": weights} if weights else {}))


def _number(text: str, owner: str) -> float:
    try:
        number = float({"true": "1", "false": "0"}.get(text.strip().lower(), text))
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise ValueError(f"{owner} must be a number such as 0.5, not {text!r}.")
    return number


def _pairs(settings: list[str] | None, option: str, example: str) -> list[tuple[str, str]]:
    for setting in settings or ():
        if "=" not in setting:
            raise ValueError(f"{option} takes a name and a value, as in {option} {example}, not {setting!r}.")
    return [(name, value) for name, _, value in (setting.partition("=") for setting in settings or ())]


def describe_measure(measure: FittedMeasure) -> None:
    """Note which measure is in use on which kinds of column, and what it leaves out."""
    chosen = measure.measure
    scale = (
        ""
        if chosen.needs_a_table or isinstance(chosen, BinaryMeasure | Canberra | Interval)
        else ", unscaled"
    )
    if isinstance(chosen, Haversine):
        scale = ", from degrees to " + (
            "kilometres" if chosen.radius == EARTH_RADIUS_KM else "the radius's unit"
        )
    describe_columns(measure, f"{measure.name.capitalize()} distance", scale)


def describe_columns(fitted: FittedMeasure | Schema, distance: str, scale: str = "") -> None:
    """Note the kinds of column that a distance is on, and what it leaves out."""
    ignored = fitted.ignored
    kinds = Counter(kind for name, kind in fitted.kinds.items() if name not in ignored)
    breakdown = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
    note(f"{distance} on {counted(kinds.total(), 'column')}{scale}: {breakdown}.")
    for reason in dict.fromkeys(ignored.values()):
        names = [name for name in ignored if ignored[name] == reason]
        note(f"Not in the distance: {listed(names, limit=20)} ({reason}).")


def check_k(k: int, available: int) -> None:
    """Refuse a number of neighbours that the rows cannot supply."""
    if not 1 <= k <= available:
        raise ValueError(
            f"-k is {k}, but it must be from 1 to the {counted(available, 'row')} to choose from."
        )
