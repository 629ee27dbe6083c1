"""The reasons for predictions: who voted, with what outcome and adjustment, and why they count as near."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.overlaps import Overlap, strongest_first
from nearkin.learning.auto.precedents import Excerpt, Precedents
from nearkin.learning.sheets import Sheet, on_one_line
from nearkin.phrases import counted

_SHOWN_NEIGHBORS, _SHOWN_COLUMNS, _SHOWN_QUERIES = 5, 12, 5
_SHOWN_WORDS, _TEXT_WIDTH = 8, 90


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
    """For each column, its part of a learned distance to each neighbour."""
    _query: tuple[Precedents, Array] = field(kw_only=True)
    _neighbors: tuple[Excerpt, slice] = field(kw_only=True)
    _overlaps: Sequence[Overlap] = field(default=(), kw_only=True)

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
        excerpt, span = self._neighbors
        return excerpt.rows.values(excerpt.positions[span][:count])

    @cached_property
    def column_shares(self) -> dict[Any, float]:
        """Each column's share of the distance to the neighbours, by their votes, largest first."""
        parts = {name: float(self.votes @ part) for name, part in self.distance_parts.items()}
        total = sum(parts.values()) or 1
        return {name: parts[name] / total for name in sorted(parts, key=lambda name: -parts[name])}

    @cached_property
    def shared_words(self) -> list[list[str]]:
        """For each neighbour, the words that it shares with the query, strongest first."""
        by_text = [overlap.shared() for overlap in self._overlaps]
        return [list(strongest_first(*(each[at] for each in by_text))) for at in range(len(self.ids))]

    @cached_property
    def word_effects(self) -> dict[str, float]:
        """What each of the query's words adds in the additive model, strongest first.

        That is to the predicted number, or to the log odds of the predicted class against the mean other.
        """
        return strongest_first(*(overlap.effects() for overlap in self._overlaps))

    def _on_texts(self, cells: dict[Any, list[Any]]) -> list[str]:
        """Texts need whole lines. `cells` are those of the neighbours that are shown."""
        if not self._overlaps:
            return []
        names = [self._query[0].schema.used[overlap.text.column].name for overlap in self._overlaps]

        def quoted(texts: Iterable[Any]) -> str:
            return " | ".join(on_one_line(text, _TEXT_WIDTH // len(names)) for text in texts)

        effects = [f"{word} {amount:+.2g}" for word, amount in self.word_effects.items()]
        lines = [f"query: {quoted(self.query[name] for name in names)}"]
        lines += [f"  word effects: {', '.join(effects[:_SHOWN_WORDS])}"] * bool(effects)
        shown = zip(*(cells[name] for name in names), strict=True)
        for row, words, texts in zip(self.ids, self.shared_words, shown, strict=False):
            lines += [
                f"{row}: {quoted(texts)}",
                f"  shared words: {', '.join(words[:_SHOWN_WORDS]) or '(none)'}",
            ]
        return lines

    def sheet(self) -> Sheet:
        """The nearest few neighbours side by side. For classes, the figures are the predicted class's."""
        has_classes = self.values.ndim == 2
        chosen = int(np.argmax(self.estimate))

        def own(numbers: Any) -> Any:
            return np.asarray(numbers)[..., chosen] if has_classes else numbers

        voters = counted(len(self.ids), "neighbour")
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

        if not len(self.ids):
            return Sheet([heading[0], "The query has no known word, so no row is near and none votes."], [])

        shown = slice(_SHOWN_NEIGHBORS)
        cells, ignored = self.nearest(_SHOWN_NEIGHBORS), self._query[0].schema.ignored
        lines: list[list[Any]] = [
            ["id", "of distance" * bool(self.distance_parts), "query", *self.ids[shown].tolist()]
        ]
        lines.append(["outcome", "", "", *self.outcomes[shown].tolist()])
        if self.adjustments.any():
            lines.append(
                ["adjustment", "", "", *(f"{amount:+.4g}" for amount in own(self.adjustments)[shown])]
            )
        lines.append(["vote", "", "", *(f"{vote:.1%}" for vote in self.votes[shown])])
        lines.append(["distance", "", "", *(f"{distance:.3g}" for distance in self.distances[shown])])
        # A given distance is not split by column, so its columns stay in their order.
        shares = self.column_shares if self.distances.any() else {}
        measured = self.column_shares or [name for name in cells if name not in ignored]
        names = [*list(ignored)[:1], *measured][:_SHOWN_COLUMNS]
        for name in names:
            lines.append(
                [name, f"{shares[name]:.0%}" if name in shares else "", self.query[name], *cells[name]]
            )
        hidden = {"neighbour": len(self.ids) - len(self.ids[shown]), "column": len(cells) - len(names)}
        footing = " and ".join(counted(count, f"more {noun}") for noun, count in hidden.items() if count)
        return Sheet(heading, lines, f"Not shown: {footing}." * bool(footing), notes=self._on_texts(cells))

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
