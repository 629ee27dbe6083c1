"""Working out the reasons for a learned model's predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.comparables import Comparables
from nearkin.learning.auto.overlaps import Overlap
from nearkin.learning.auto.precedents import Excerpt, Precedents
from nearkin.learning.auto.reasons import Explanation, Reasons
from nearkin.learning.ballots import Roll, call_rolls
from nearkin.learning.weightings import WEIGHTINGS


def explain(model: Comparables, queries: Precedents, ids: Array) -> Explanation:
    """`ids` are those of the model's rows."""
    placed, scale, vote = model.place(queries), model.scale, model.vote
    ballots = list(model.ballots(placed.points))
    estimates, _, corrections = model.estimate_placed(placed, ballots)
    names = [column.name for column in queries.schema.used]
    text_axes = [text.column for text in model.texts for _ in text.axes.T]
    by_column = np.eye(len(names))[[*model.chart.columns, *text_axes]]

    def plain(vectors: Array) -> Any:
        return vectors if scale.classes is not None else vectors[..., 0][()]

    is_blank, model_estimates = model.are_blank(placed.points), scale.in_full(placed.modelled)
    winners = estimates.argmax(axis=1)

    def reasons_in(roll: Roll) -> Iterator[tuple[int, Reasons]]:
        """All the arithmetic is done for a whole roll, and each query takes its span."""
        positions, askers = roll.positions, roll.numbers.repeat(np.diff(roll.starts))
        neighbors, own_values = model.place_own(positions), model.target.values[positions]
        weighted, excerpt = roll.votes * model.weights[positions], Excerpt(model.rows, positions)
        outcomes = own_values if scale.classes is None else scale.classes[own_values]
        values = own_values if scale.classes is None else scale.in_full(scale.outcomes(own_values))
        adjustments = scale.in_full(vote.adjustment * (placed.modelled[askers] - neighbors.modelled), total=0)
        parts = np.abs(neighbors.points.coordinates - placed.points.coordinates[askers]) @ by_column
        for number, entries in roll.each_query():
            span, winner = slice(0) if is_blank[number] else entries, winners[number]
            overlaps = [
                Overlap(text, asked[number : number + 1], known[span], scale.towards(int(winner)))
                for text, asked, known in zip(
                    model.texts, placed.points.vectors, neighbors.points.vectors, strict=True
                )
            ]
            for overlap in overlaps:
                parts[span, overlap.text.column] += overlap.cosine_parts()
            yield (
                number,
                Reasons(
                    prediction=estimates[number, 0] if scale.classes is None else scale.classes[winner],
                    estimate=plain(estimates[number]),
                    ids=ids[positions[span]],
                    distances=roll.distances[span],
                    outcomes=outcomes[span],
                    values=values[span],
                    adjustments=plain(adjustments[span]),
                    votes=weighted[span] * ((1 - vote.model_share) / (weighted[span].sum() or 1)),
                    model_vote=1.0 if is_blank[number] else vote.model_share,
                    model_estimate=plain(model_estimates[number]),
                    correction=plain(corrections[number]),
                    distance_parts=dict(zip(names, parts[span].T, strict=True)),
                    _query=(queries, np.array([number])),
                    _neighbors=(excerpt, span),
                    _overlaps=overlaps,
                ),
            )

    rolls = call_rolls(ballots, WEIGHTINGS[vote.weights], model.copies)
    reasons = dict(pair for roll in rolls for pair in reasons_in(roll))
    return Explanation([reasons[number] for number in range(len(queries))])
