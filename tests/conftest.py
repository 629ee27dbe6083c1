import gc
import os
from pathlib import Path

import pytest


def pytest_configure():
    # Imports and compiled kernels leave millions of objects, which each full collection would search.
    gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()


def pytest_unconfigure():
    gc.freeze()  # or they are searched once more at the exit


def _test_folder(name):
    root = os.environ.get("NEARKIN_TEST_DATA")
    if not root:
        pytest.skip(f"set NEARKIN_TEST_DATA to a folder that holds {name}/")
    return Path(root, name)


@pytest.fixture(scope="session")
def data_folder():
    """Public data sets, as their makers saved them."""
    return _test_folder("data")


@pytest.fixture(scope="session")
def reference_folder():
    """Gower matrices from R's cluster::daisy, with their inputs."""
    return _test_folder("reference")
