"""Cells for the estimators, the recommender and the tools that judge predictions."""

from benchmarks.matrix import learning_scores, learning_tools, learning_tuned, learning_votes

_PARTS = (learning_votes, learning_tuned, learning_tools, learning_scores)

CASES = [case for part in _PARTS for case in part.CASES]
NOTES = {part.SECTION: part.NOTE for part in _PARTS}
