"""Predictions from neighbours.

The files here are the vote itself: `ballots` and `radii` seat the voters, `weightings` weighs them, and
`outcomes` counts them for the `targets`. `polls` joins those to a search, and `tuning` chooses k.

The packages build on that: `estimators` for scikit-learn's interface, `models` for the commands, `auto` for
a learned distance, `selection`, `judging` and `recommending`. Only estimators import scikit-learn, so the
command line can predict without it.
"""
