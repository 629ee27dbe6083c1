"""A learned distance, and predictions from comparable rows.

`basis` cuts each column into slots. `additive` fits one effect for each slot, and `words` one for each word
of a text. `spaces` places rows by those effects, by their plain values or by both, with weights from
`relevance`, and `texts` adds their words. `choosing` picks a space and a vote on the held-out rows of a
`rehearsal`, and `comparables` predicts with them. `explanation` works out the `reasons`. Without text, only
`estimators` imports scikit-learn.
"""
