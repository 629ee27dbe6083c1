"""The saved forms of measures, and of the rows that they encode.

A fitted measure is saved as its public settings, its columns, and whatever else the fitted rows decided.
Formulas and transforms are made again from those, so files do not depend on how they are arranged.
"""

import dataclasses
import io
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array, as_plain_float64
from nearkin.measures.base import Fit, FittedMeasure, Measure
from nearkin.measures.gower import GowerFormula
from nearkin.measures.inputs import Layout, SparseWidth
from nearkin.measures.matching import MismatchFormula
from nearkin.measures.mixture import (
    FittedMixture,
    MixedRows,
    MixtureFormula,
    _OnValues,
    _Part,
    _SharedWeight,
)
from nearkin.measures.names import measures_by_name
from nearkin.measures.norms import EuclideanFormula
from nearkin.measures.own import Coordinatewise, Function, ValueRows, _unchanged
from nearkin.measures.preparation import Prepare
from nearkin.measures.sparse import Entries, SparseRows
from nearkin.measures.standardized import Mahalanobis, StandardizedEuclidean, _Whiten
from nearkin.measures.text import FittedText, Vocabulary, cosine_formula
from nearkin.measures.weights import KeepColumns
from nearkin.saving import Document, Form, Functions, by_attributes
from nearkin.saving.forms import Fields
from nearkin.tables import Schema, saving

_GOWER_FIELDS = ("nominal", "asymmetric", "weights", "lows", "ranges", "slopes")


def measure_to_bytes(fitted: FittedMeasure) -> bytes:
    """A fitted measure in the saved format, for a file of another kind to hold.

    >>> from nearkin.measures import Gower
    >>> measure_from_bytes(measure_to_bytes(Gower().fit({"age": [20, 60]})))
    <Gower(kinds=None, weights=None, measures=None) fitted on 1 of 1 columns>
    """
    file = io.BytesIO()
    Document.of(fitted, FORMS).write(file)
    return file.getvalue()


def measure_from_bytes(
    data: bytes, functions: Functions | None = None, name: str = "The saved measure"
) -> FittedMeasure:
    """What `measure_to_bytes` was given. Bad bytes are a ValueError, which calls them `name`."""
    fitted: FittedMeasure = Document.read(io.BytesIO(data), name).build(FORMS, functions)
    return fitted


def _by_settings(kind: Any) -> Form:
    """A measure's name and settings are public, and so already stable."""
    settings = " ".join(field.name for field in dataclasses.fields(kind))
    return by_attributes(f"measure.{kind.names[0]}", kind, settings)


def _split_coordinatewise(own: Coordinatewise) -> Fields:
    return {
        "term": own.term,
        "combine": None if own.combine is operator.add else own.combine,
        "finish": None if own.finish is _unchanged else own.finish,
        "weights": own.weights,
        "obeys": own.obeys,
    }


def _join_coordinatewise(term: Any, combine: Any, finish: Any, weights: Any, obeys: Any) -> Coordinatewise:
    return Coordinatewise(term, combine or operator.add, finish or _unchanged, weights, obeys)


def _statistics(fitted: FittedMeasure) -> Fields:
    """What the rows decided, beyond the columns. `_fit_with` takes it."""
    formula: Any = fitted.formula
    transform: Any = fitted.transform
    if isinstance(fitted.layout, SparseWidth):
        return {"entries_per_row": formula.usual_entries}
    if isinstance(formula, GowerFormula):
        by_column = {name: getattr(formula, name) for name in _GOWER_FIELDS}
        return by_column | {"kept": transform.kept, "multipliers": transform.multipliers}
    if isinstance(fitted.measure, StandardizedEuclidean):
        return {"factors": formula.factors, "kept": transform.kept, "multipliers": transform.multipliers}
    if isinstance(fitted.measure, Mahalanobis):
        step = transform.step
        return {"multipliers": step.shrinks, "centre": step.origins, "whitening": step.matrix}
    if getattr(fitted.measure, "packed", False):
        return {"bytes_per_number": transform.itemsize, "bits_in_use": transform.in_use}
    return {"as_labels": True} if isinstance(formula, MismatchFormula) else {}


def _fit_with(measure: Measure, layout: Layout, known: Fields) -> Fit:
    width = int(layout) if isinstance(layout, int) else len(layout.used)
    formula: Any
    transform: Any
    if "entries_per_row" in known:
        no_entries = _join_sparse(width, np.zeros(2, int), np.empty(0, np.int32), np.empty(0), np.zeros(1))
        formula, transform = measure.fit_sparse(no_entries)
        return formula._replace(usual_entries=known["entries_per_row"]), transform
    if "ranges" in known:
        formula = GowerFormula(**{name: known[name] for name in _GOWER_FIELDS})
        return formula, KeepColumns(known["kept"], known["multipliers"])
    if "factors" in known:
        return EuclideanFormula(known["factors"], 2.0), KeepColumns(known["kept"], known["multipliers"])
    if "whitening" in known:
        matrix = as_plain_float64(known["whitening"])
        step = _Whiten(matrix.shape[1], known["multipliers"], known["centre"], matrix)
        return EuclideanFormula(np.ones(step.width), 2.0, weighted=False), Prepare(step)
    if "bits_in_use" in known:
        formula, transform = measure.fit_formula(
            np.zeros((1, width), f"u{known['bytes_per_number']}"), layout
        )
        return formula, replace(transform, in_use=known["bits_in_use"])
    # Any row will do for the rest, except that one of only 0 and 1 would have labels packed into bits.
    return measure.fit_formula(np.full((1, width), 2.0 if "as_labels" in known else 1.0), layout)


def _split_fitted(fitted: FittedMeasure) -> Fields:
    statistics = _statistics(fitted)
    again = _fit_with(fitted.measure, fitted.layout, statistics)[0]
    if not np.array_equal(_weights_in(again), _weights_in(fitted.formula)):
        raise ValueError(
            f"The weights of this {fitted.name} distance have been changed in place since the fit, so a "
            "saved copy would give other answers. Put them back, or fit again."
        )
    columns = fitted.layout if isinstance(fitted.layout, Schema) else int(fitted.layout)
    return {"measure": fitted.measure, "columns": columns, **statistics}


def _weights_in(formula: Any) -> Any:
    return getattr(formula, "factors", getattr(formula, "weights", ()))


def _join_fitted(measure: Measure, columns: Any, **statistics: Any) -> FittedMeasure:
    layout = SparseWidth(columns) if "entries_per_row" in statistics else columns
    return FittedMeasure(measure, layout, *_fit_with(measure, layout, statistics))


def _split_mixture(fitted: FittedMixture) -> Fields:
    formula = fitted.formula
    return {
        "measure": fitted.measure,
        "columns": fitted.layout,
        "parts": list(formula.parts),
        "others": formula.others,
        "other_weights": formula.shared_weight.weights if formula.shared_weight else None,
    }


def _join_mixture(
    measure: Measure, columns: Schema, parts: list[_Part], others: Any, other_weights: Array | None
) -> FittedMixture:
    shared_weight = _SharedWeight(*others.formula._replace(weights=other_weights)) if others else None
    return FittedMixture(measure, columns, MixtureFormula(others, shared_weight, tuple(parts)), None)


def _split_text(fitted: FittedText) -> Fields:
    return {
        "measure": fitted.measure,
        "columns": fitted.layout,
        "column": fitted.column,
        "vocabulary": fitted.vocabulary,
        "entries_per_row": fitted.formula.usual_entries,
    }


def _join_text(
    measure: Measure, columns: Schema, column: int, vocabulary: Vocabulary, entries_per_row: float
) -> FittedText:
    return FittedText(measure, columns, cosine_formula(vocabulary, entries_per_row), None, column, vocabulary)


def _split_mixed(rows: MixedRows) -> Fields:
    """Values that only removed rows had are left out."""
    places, parts = rows.places.copy(), []
    for own, part in zip(places.T, rows.parts, strict=True):
        used, own[own >= 0] = np.unique(own[own >= 0], return_inverse=True)
        parts.append(part[used] if len(used) else None)
    return {"codes": rows.codes, "others": rows.others, "places": places, "parts": tuple(parts)}


def _split_sparse(rows: SparseRows) -> Fields:
    values, columns, starts = rows.gathered()
    sizes = rows.entries.sizes
    return {"width": rows.width, "starts": starts, "columns": columns, "values": values, "sizes": sizes}


def _join_sparse(width: int, starts: Array, columns: Array, values: Array, sizes: Array) -> SparseRows:
    return SparseRows(Entries(starts[:-1], starts[1:], sizes, columns, values), width)


FORMS = (
    *saving.FORMS,
    *map(_by_settings, dict.fromkeys(measures_by_name().values())),
    by_attributes("measure.function", Function, "function obeys"),
    by_attributes("function.of_values", _OnValues, "function"),
    Form("measure.coordinatewise", Coordinatewise, _split_coordinatewise, _join_coordinatewise),
    Form("fitted", FittedMeasure, _split_fitted, _join_fitted),
    Form("fitted.mixture", FittedMixture, _split_mixture, _join_mixture),
    Form("fitted.text", FittedText, _split_text, _join_text),
    by_attributes("vocabulary", Vocabulary, "words rarities"),
    by_attributes("fitted.part", _Part, "measure columns weight"),
    Form("rows.sparse", SparseRows, _split_sparse, _join_sparse),
    Form("rows.mixed", MixedRows, _split_mixed, MixedRows),
    by_attributes("rows.values", ValueRows, "values codes"),
)
