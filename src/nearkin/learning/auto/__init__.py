"""A learned distance, and predictions from comparable rows.

`basis` cuts each column into slots, and `additive` fits one effect for each slot. `spaces` places rows by
those effects, by their plain values or by both, with weights from `relevance`. `choosing` picks a space and
a vote on held-out rows, and `comparables` predicts with them. For text, `words` fits an
effect for each word, and `texts` adds it to the distance. Without text, only `estimators` imports scikit-learn.
"""
