"""Cells of the matrix."""

CASES = []
