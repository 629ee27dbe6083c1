"""These tests use a GPU if there is one. Otherwise Triton's interpreter runs some of them."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("gpu"))  # so that one worker imports PyTorch
            item.add_marker(
                pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")
            )  # its NumPy meets NaN


@pytest.fixture(scope="session")
def torch():
    if not all(map(find_spec, ("torch", "triton"))):
        pytest.skip("PyTorch and Triton are not installed")
    import torch

    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    return torch


@pytest.fixture(autouse=True)
def has_card(request, torch):
    if request.node.get_closest_marker("card") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.cuda.is_available()
