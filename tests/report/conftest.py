import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def customers():
    """Each column from `churn` on can be a target. None gives another away."""
    rng = np.random.default_rng(0)
    months, calls, noise = rng.normal(size=(3, 300))
    return pd.DataFrame(
        {
            "months": months,
            "calls": calls,
            "region": rng.choice(["north", "south", "west"], 300),
            "churn": np.where(calls - months + rng.normal(size=300) > 0.5, "Yes", "No"),
            "plan": np.array(["basic", "plus", "top"])[np.digitize(months + noise, [-0.7, 0.7])],
            "spend": 50 + 9 * months + 6 * calls + 5 * rng.normal(size=300),
        }
    )
