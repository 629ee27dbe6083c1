"""How good predictions are, and whether to believe it. Nothing here imports scikit-learn.

`folds` holds rows out, and `scores`, `confusion` and `propensity` sum up what was predicted for them.
`leaks` looks for columns that give the target away, by way of `screening`. `maps` lays rows flat.
"""
