"""The k-d tree, the R-tree and the K-D-B tree, and the walks that they share."""
