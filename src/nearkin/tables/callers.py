"""Pointing a warning at the user's own code."""

import inspect


def depth_of_caller() -> int:
    """The `stacklevel` at which the calling function's warning points at the user's own line."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("nearkin."):
        frame, depth = frame.f_back, depth + 1
    return depth
