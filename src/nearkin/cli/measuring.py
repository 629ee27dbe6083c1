"""From options to a measure, and from a fitted one to a note."""

import inspect
import math
from collections import Counter
from typing import Any

from nearkin.cli.inputs import pairs
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Distance
from nearkin.measures import Canberra, FittedMeasure, Haversine, Interval, Metric, Ordinal, by_name
from nearkin.measures.binary import BinaryMeasure
from nearkin.measures.names import measures_by_name
from nearkin.tables import Schema

EARTH_RADIUS_KM = 6371.0088
_SETTINGS = {"p", "base", "radius", "count", "match_weight", "mismatch_weight", "low", "high"}


def choose_metric(distance: Distance) -> Metric:
    """Return the measure that the options describe."""
    weights = {
        name: _number(text, f"The weight of {name!r}")
        for name, text in pairs(distance.weight, "--weight", "age=2")
    }
    given = {
        name.strip(): _number(text, f"The setting {name!r}")
        for name, text in pairs(distance.setting, "--setting", "p=3")
    }
    name = (distance.metric or "gower").strip().lower()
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
    describe_left_out(ignored)


def describe_left_out(ignored: dict[Any, str]) -> None:
    """Note the columns that take no part, by their reasons."""
    for reason in dict.fromkeys(ignored.values()):
        names = [name for name in ignored if ignored[name] == reason]
        note(f"Not in the distance: {listed(names, limit=20)} ({reason}).")


def check_k(k: int, available: int) -> None:
    """Refuse a number of neighbours that the rows cannot supply."""
    if not available:
        raise ValueError("The table has only one row, so there is no other to compare it with.")
    if not 1 <= k <= available:
        raise ValueError(
            f"-k is {k}, but it must be from 1 to the {counted(available, 'row')} to choose from."
        )
