import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def shop():
    """Orders whose price depends on `weight` and `colour` alone."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=300),
            "colour": rng.choice(["red", "green", "blue"], 300),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 300), "D"),
            "weight": rng.uniform(0, 10, 300),
            "gift": rng.random(300) < 0.5,
        },
        index=rng.permutation(300) + 1000,
    )
    price = frame.weight + 6.0 * (frame.colour == "green") + rng.normal(0, 0.5, 300)
    frame["weight"] = frame.weight.mask(rng.random(300) < 0.05)
    return frame, price
