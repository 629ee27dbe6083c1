"""Cheap lower bounds that discard rows before the float64 formula sees them."""
