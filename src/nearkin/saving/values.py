"""The forms of what users give as labels, names and settings: Python's, NumPy's and pandas' own values."""

import datetime as dt
import functools
import uuid
import zoneinfo
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.saving.forms import Fields, Form, by_attributes


def as_plain(value: Any) -> Any:
    """The built-in value or the array that is equal to one of some other type, or None."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, tuple):
        return tuple(value)
    if isinstance(value, Mapping):
        return dict(value)
    return np.asarray(value) if hasattr(value, "__array__") else None


def _as_items(kind: type) -> Form:
    return Form(kind.__name__, kind, lambda value: {"items": list(value)}, lambda items: kind(items))


def _as_text(tag: str, kind: type, show: Callable[[Any], str], parse: Callable[[str], Any]) -> Form:
    return Form(tag, kind, lambda value: {"text": show(value)}, lambda text: parse(text))


def _zone_of(moment: Any) -> str | None:
    """The zone's name in the time zone database, if it has one. Otherwise only the offset is kept."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


_known_zones = functools.cache(zoneinfo.available_timezones)


def _in_zone(moment: Any, zone: str | None) -> Any:
    return moment.astimezone(zoneinfo.ZoneInfo(zone)) if zone and zone in _known_zones() else moment


def _split_objects(array: NDArray[Any]) -> Fields:
    return {"shape": list(array.shape), "items": array.ravel().tolist(), "is_text": array.dtype.kind == "T"}


def _join_objects(shape: list[int], items: list[Any], is_text: bool) -> NDArray[Any]:
    objects = np.fromiter(items, object, len(items)).reshape(shape)
    return objects.astype(np.dtypes.StringDType()) if is_text else objects


def _pandas() -> Any:
    import pandas  # type: ignore[import-untyped]

    return pandas


def _split_timestamp(moment: Any) -> Fields:
    return {"text": moment.isoformat(), "unit": moment.unit, "zone": _zone_of(moment)}


FORMS = (
    _as_items(tuple),
    Form(
        "dict",
        dict,
        lambda mapping: {"keys": list(mapping), "values": list(mapping.values())},
        lambda keys, values: dict(zip(keys, values, strict=True)),
    ),
    _as_items(set),
    _as_items(frozenset),
    Form("range", range, lambda r: {"ends": [r.start, r.stop, r.step]}, lambda ends: range(*ends)),
    _as_text("float", float, repr, lambda text: np.nan if text == "nan" else float(text)),  # not finite
    _as_text("complex", complex, repr, complex),
    _as_text("bytes", bytes, bytes.hex, bytes.fromhex),
    _as_text("decimal", Decimal, str, Decimal),
    _as_text("uuid", uuid.UUID, str, uuid.UUID),
    by_attributes("fraction", Fraction, "numerator denominator"),
    _as_text("date", dt.date, dt.date.isoformat, dt.date.fromisoformat),
    _as_text("time", dt.time, dt.time.isoformat, dt.time.fromisoformat),
    by_attributes("timedelta", dt.timedelta, "days seconds microseconds"),
    Form(
        "datetime",
        dt.datetime,
        lambda moment: {"text": moment.isoformat(), "zone": _zone_of(moment)},
        lambda text, zone: _in_zone(dt.datetime.fromisoformat(text), zone),
    ),
    Form("numpy.objects", np.ndarray, _split_objects, _join_objects),  # plain arrays go to the container
    Form("pandas.NA", "pandas.NAType", lambda _: {}, lambda: _pandas().NA),
    Form("pandas.NaT", "pandas.NaTType", lambda _: {}, lambda: _pandas().NaT),
    Form(
        "pandas.Timestamp",
        "pandas.Timestamp",
        _split_timestamp,
        lambda text, unit, zone: _in_zone(_pandas().Timestamp(text).as_unit(unit), zone),
    ),
    Form(
        "pandas.Timedelta",
        "pandas.Timedelta",
        lambda span: {"span": span.to_timedelta64()},
        lambda span: _pandas().Timedelta(span),
    ),
    Form(
        "pandas.Period",
        "pandas.Period",
        lambda period: {"ordinal": period.ordinal, "frequency": period.freqstr},
        lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
    ),
    Form(
        "pandas.Interval",
        "pandas.Interval",
        lambda interval: {"left": interval.left, "right": interval.right, "closed": interval.closed},
        lambda left, right, closed: _pandas().Interval(left, right, closed),
    ),
    Form(
        "pandas.Series",
        "pandas.Series",
        lambda series: {"values": series.to_numpy(), "labels": list(series.index)},
        lambda values, labels: _pandas().Series(values, labels),
    ),
    Form(
        "pandas.DataFrame",
        "pandas.DataFrame",
        lambda frame: {"values": frame.to_numpy(), "labels": list(frame.index), "names": list(frame)},
        lambda values, labels, names: _pandas().DataFrame(values, labels, names),
    ),
)
