"""Working out the reasons for a learned model's predictions."""

from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.comparables import Comparables
from nearkin.learning.auto.overlaps import Overlap
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.reasons import Explanation, Reasons
from nearkin.learning.ballots import each_voter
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

    reasons, is_blank = {}, model.are_blank(placed.points)
    voters = each_voter(ballots, WEIGHTINGS[vote.weights], model.index.first_copies)
    for number, positions, distances, votes in voters:
        if is_blank[number]:
            positions, distances, votes = positions[:0], distances[:0], votes[:0]
        neighbors, own_values = model.place_own(positions), model.target.values[positions]
        votes = votes * model.weights[positions]
        votes *= (1 - vote.model_share) / (votes.sum() or 1)
        values = own_values[:, None] if scale.classes is None else scale.in_full(scale.outcomes(own_values))
        adjustments = scale.in_full(vote.adjustment * (placed.modelled[number] - neighbors.modelled), total=0)
        model_estimate, estimate = scale.in_full(placed.modelled[[number]])[0], estimates[number]
        query = placed.points[number : number + 1]
        sides = zip(model.texts, query.vectors, neighbors.points.vectors, strict=True)
        overlaps = [Overlap(*each, scale.towards(int(estimate.argmax()))) for each in sides]
        parts = np.abs(neighbors.points.coordinates - query.coordinates) @ by_column
        for overlap in overlaps:
            parts[:, overlap.text.column] += overlap.cosine_parts()
        reasons[number] = Reasons(
            prediction=estimate[0] if scale.classes is None else scale.classes[estimate.argmax()],
            estimate=plain(estimate),
            ids=ids[positions],
            distances=distances,
            outcomes=own_values if scale.classes is None else scale.classes[own_values],
            values=plain(values),
            adjustments=plain(adjustments),
            votes=votes,
            model_vote=1.0 if is_blank[number] else vote.model_share,
            model_estimate=plain(model_estimate),
            correction=plain(corrections[number]),
            distance_parts=dict(zip(names, parts.T, strict=True)),
            _query=(queries, np.array([number])),
            _neighbors=(model.rows, positions),
            _overlaps=overlaps,
        )
    return Explanation([reasons[number] for number in range(len(queries))])
