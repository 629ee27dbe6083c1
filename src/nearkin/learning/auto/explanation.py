"""The reasons for predictions: who voted, with what outcome and adjustment, and why they count as near."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.comparables import Comparables
from nearkin.learning.auto.layout import Sheet
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.ballots import spread_runs
from nearkin.learning.weightings import WEIGHTINGS

_SHOWN_NEIGHBORS, _SHOWN_COLUMNS, _SHOWN_QUERIES = 5, 12, 5


@dataclass(frozen=True, eq=False, repr=False)
class Reasons:
    """Why one query got its prediction. The neighbours' arrays are in order of distance.

    For classes, `estimate`, `model_estimate`, `correction`, and each row of `values` and `adjustments`
    have an entry for each class. Up to rounding,

        estimate = votes @ (values + adjustments) + model_vote * model_estimate + correction
    """

    prediction: Any
    estimate: Any
    """The predicted number, or each class's chance."""
    ids: Array
    distances: Array
    outcomes: Array
    """The neighbours' own numbers or labels."""
    values: Array
    """The same numbers, or a 1 for each neighbour's class."""
    adjustments: Array
    """What the additive model makes of each neighbour's differences from the query."""
    votes: Array
    """Each neighbour's share of the vote."""
    model_vote: float
    """The rest of the vote, which goes to the additive model's own estimate."""
    model_estimate: Any
    correction: Any
    """What keeps chances between 0 and 1, and numbers in the range of the model's outcomes."""
    distance_parts: dict[Any, Array]
    """For each column, its part of the distance to each neighbour."""
    _query: tuple[Precedents, Array] = field(kw_only=True)
    _neighbors: tuple[Precedents, Array] = field(kw_only=True)

    @cached_property
    def query(self) -> dict[Any, Any]:
        """The query's own values, by column."""
        return {name: cells[0] for name, cells in self._query[0].values(self._query[1]).items()}

    @cached_property
    def neighbors(self) -> dict[Any, list[Any]]:
        """The neighbours' own values, by column, identifiers included. A data frame can be made of it."""
        return self._neighbors[0].values(self._neighbors[1])

    def nearest(self, count: int) -> dict[Any, list[Any]]:
        """The same for the nearest few."""
        return self._neighbors[0].values(self._neighbors[1][:count])

    @cached_property
    def column_shares(self) -> dict[Any, float]:
        """Each column's share of the distance to the neighbours, by their votes, largest first."""
        parts = {name: float(self.votes @ part) for name, part in self.distance_parts.items()}
        total = sum(parts.values()) or 1
        return {name: parts[name] / total for name in sorted(parts, key=lambda name: -parts[name])}

    def sheet(self) -> Sheet:
        """The nearest few neighbours side by side. For classes, the figures are the predicted class's."""
        has_classes = self.values.ndim == 2
        chosen = int(np.argmax(self.estimate))

        def own(numbers: Any) -> Any:
            return np.asarray(numbers)[..., chosen] if has_classes else numbers

        voters = f"{len(self.ids):,} neighbour{'s' * (len(self.ids) != 1)}"
        terms = [f"{self.votes @ own(self.values):.4g} from {voters}"]
        for amount, source in (
            (self.votes @ own(self.adjustments), "from their adjustments"),
            (
                self.model_vote * own(self.model_estimate),
                f"from the additive model, with {self.model_vote:.0%} of the vote",
            ),
            (own(self.correction), "to stay in range"),
        ):
            terms += [f"{'+' if amount > 0 else '-'} {abs(amount):.4g} {source}"] * bool(
                abs(amount) > 1e-12 * abs(own(self.estimate))
            )
        heading = [
            f"Prediction: {self.prediction}, with chance {own(self.estimate):.3f}"
            if has_classes
            else f"Prediction: {self.estimate:.6g}",
            "= " + " ".join(terms),
        ]

        shown = slice(_SHOWN_NEIGHBORS)
        rows, positions = self._neighbors
        cells, ignored = rows.values(positions[shown]), rows.schema.ignored
        lines: list[list[Any]] = [["id", "of distance", "query", *self.ids[shown].tolist()]]
        lines.append(["outcome", "", "", *self.outcomes[shown].tolist()])
        if self.adjustments.any():
            lines.append(
                ["adjustment", "", "", *(f"{amount:+.4g}" for amount in own(self.adjustments)[shown])]
            )
        lines.append(["vote", "", "", *(f"{vote:.1%}" for vote in self.votes[shown])])
        lines.append(["distance", "", "", *(f"{distance:.3g}" for distance in self.distances[shown])])
        names = [*list(ignored)[:1], *self.column_shares][:_SHOWN_COLUMNS]
        for name in names:
            share = "" if name in ignored or not self.distances.any() else f"{self.column_shares[name]:.0%}"
            lines.append([name, share, self.query[name], *cells[name]])
        hidden = {"neighbours": len(self.ids) - len(positions[shown]), "columns": len(cells) - len(names)}
        footing = " and ".join(
            f"{count:,} more {noun if count > 1 else noun[:-1]}" for noun, count in hidden.items() if count
        )
        return Sheet(heading, lines, f"Not shown: {footing}." * bool(footing))

    def __repr__(self) -> str:
        return repr(self.sheet())

    def _repr_html_(self) -> str:
        return self.sheet()._repr_html_()


class Explanation(Sequence[Reasons]):
    """The `Reasons` for each of some queries. It prints the first few."""

    def __init__(self, reasons: Sequence[Reasons]) -> None:
        self._reasons = list(reasons)

    def __len__(self) -> int:
        return len(self._reasons)

    @overload
    def __getitem__(self, at: int) -> Reasons: ...

    @overload
    def __getitem__(self, at: slice) -> "Explanation": ...

    def __getitem__(self, at: int | slice) -> "Reasons | Explanation":
        return Explanation(self._reasons[at]) if isinstance(at, slice) else self._reasons[at]

    def _sheets(self) -> list[Sheet]:
        rest = len(self) - _SHOWN_QUERIES
        return [each.sheet() for each in self._reasons[:_SHOWN_QUERIES]] + [
            Sheet([], [], f"And {rest:,} more.")
        ] * (rest > 0)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self._sheets()))

    def _repr_html_(self) -> str:
        return "\n".join(sheet._repr_html_() for sheet in self._sheets())


def _voters(model: Comparables, points: Array) -> Iterator[tuple[int, Array, Array, Array]]:
    """Each query's number, and the position, distance and unscaled vote of every copy of its voters."""
    firsts = model.index.first_copies
    by_first, ends = firsts.argsort(kind="stable"), np.bincount(firsts).cumsum()
    for ballots in model.ballots(points):
        votes = ballots.weigh(WEIGHTINGS[model.vote.weights])
        starts = ballots.queries.searchsorted(np.arange(len(ballots.numbers) + 1))
        for number, start, end in zip(ballots.numbers, starts[:-1], starts[1:], strict=True):
            voters = start + np.flatnonzero(votes[start:end] > 0)
            runs, places = spread_runs(ends[ballots.ids[voters]], ballots.counts[voters])
            positions = by_first[places]
            yield (
                number,
                positions,
                ballots.distances[voters][runs],
                votes[voters][runs] * model.weights[positions],
            )


def explain(model: Comparables, queries: Precedents, ids: Array) -> Explanation:
    """`ids` are those of the model's rows."""
    placed, scale, vote = model.place(queries.codes), model.scale, model.vote
    estimates, _, corrections = model.estimate_placed(placed)
    names = [column.name for column in queries.schema.used]
    by_column = np.eye(len(names))[model.chart.columns]

    def plain(vectors: Array) -> Any:
        return vectors if scale.classes is not None else vectors[..., 0][()]

    reasons = {}
    for number, positions, distances, votes in _voters(model, placed.points):
        neighbors, own_values = model.place(model.rows.codes[positions]), model.target.values[positions]
        votes *= (1 - vote.model_share) / votes.sum()
        values = own_values[:, None] if scale.classes is None else scale.in_full(scale.outcomes(own_values))
        adjustments = scale.in_full(vote.adjustment * (placed.modelled[number] - neighbors.modelled), total=0)
        model_estimate, estimate = scale.in_full(placed.modelled[[number]])[0], estimates[number]
        reasons[number] = Reasons(
            prediction=estimate[0] if scale.classes is None else scale.classes[estimate.argmax()],
            estimate=plain(estimate),
            ids=ids[positions],
            distances=distances,
            outcomes=own_values if scale.classes is None else scale.classes[own_values],
            values=plain(values),
            adjustments=plain(adjustments),
            votes=votes,
            model_vote=vote.model_share,
            model_estimate=plain(model_estimate),
            correction=plain(corrections[number]),
            distance_parts=dict(
                zip(names, (np.abs(neighbors.points - placed.points[number]) @ by_column).T, strict=True)
            ),
            _query=(queries, np.array([number])),
            _neighbors=(model.rows, positions),
        )
    return Explanation([reasons[number] for number in range(len(queries))])
