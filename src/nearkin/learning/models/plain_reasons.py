"""The reasons for a plain vote, in the form that a learned one has."""

from typing import TYPE_CHECKING

import numpy as np

from nearkin.learning.auto.overlaps import PlainOverlaps
from nearkin.learning.auto.precedents import Excerpt, Precedents
from nearkin.learning.auto.reasons import Explanation, Reasons
from nearkin.learning.ballots import CopyLists, Roll, call_rolls, cast_ballots
from nearkin.learning.weightings import as_weighting
from nearkin.measures.text import FittedText
from nearkin.tables import Table

if TYPE_CHECKING:
    from nearkin.learning.models.plain import PlainModel


def explain(model: "PlainModel", queries: Table) -> Explanation:
    if not model.tables:
        raise ValueError(
            "This model keeps no cells to show. For reasons, fit one with `nearkin fit`, or an AutoKNN model."
        )
    answers, (outcomes, classes) = model.answer(queries), model.target
    if not answers.answered.all():
        raise ValueError(f"Query row {np.argmin(answers.answered)} has no column in common with any row.")
    asked, rows = Precedents.to_show((queries,), model.schema), Precedents.to_show(model.tables, model.schema)
    index = model.roster.index
    batches = index.neighborhoods(queries, model.k)[1]
    blocks = (ballots for batch in batches for ballots in cast_ballots(batch, model.k, 1))

    overlaps = PlainOverlaps(index.measure, asked, rows)

    def reasons_for(number: int, span: slice, roll: Roll, excerpt: Excerpt) -> Reasons:
        # A lone text with no known word ties with every row, and so gets their shares or their mean.
        is_blank = isinstance(index.measure, FittedText) and roll.distances[span].min() >= 1
        span = slice(0) if is_blank else span
        positions, distances, votes = roll.positions[span], roll.distances[span], roll.votes[span]
        votes = votes * model.roster.weights[positions]
        own, value = outcomes[positions], answers.values[number]
        values = own if classes is None else np.equal.outer(own, np.arange(len(classes))).astype(float)
        estimate = value if answers.chances is None else answers.chances[number]
        return Reasons(
            prediction=value if classes is None else classes[value],
            estimate=estimate,
            ids=model.roster.ids[positions],
            distances=distances,
            outcomes=own if classes is None else classes[own],
            values=values,
            adjustments=0 * values,
            votes=votes / (votes.sum() or 1),
            model_vote=float(is_blank),
            model_estimate=is_blank * estimate,
            correction=0 * estimate,
            distance_parts={},
            _query=(asked, np.array([number])),
            _neighbors=(excerpt, span),
            _overlaps=overlaps.of(number, positions),
        )

    reasons: dict[int, Reasons] = {}
    for roll in call_rolls(blocks, as_weighting(model.vote.weights), CopyLists.of(index.first_copies)):
        excerpt = Excerpt(rows, roll.positions)
        reasons |= {number: reasons_for(number, span, roll, excerpt) for number, span in roll.each_query()}
    return Explanation([reasons[number] for number in range(len(queries))])
