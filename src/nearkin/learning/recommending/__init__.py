"""Recommendations from items that the same people like.

`roles` finds the columns, `rows` checks their cells, and `ratings` holds one rating for each user and
item. That is all a model keeps. `likes` ranks items and `estimates` predicts ratings, and both work out
similarities when they first need them. Nothing here imports scikit-learn.
"""
