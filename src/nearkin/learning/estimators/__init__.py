"""scikit-learn's interface over the votes, for any table.

`contract`, `keeping`, `lookups` and `voting` are the base classes, each adding one ability. `nearest`,
`radius`, `graphs`, `imputer` and `projection` are the public estimators, and `saving` lists their forms.
"""
