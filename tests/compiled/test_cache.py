import shutil
from pathlib import Path

import pytest

import nearkin
from tests.processes import output_of, run_python, start_python

pytestmark = pytest.mark.xdist_group("cache")

# Prints whether anything was compiled, by Numba's own account, and a distance.
MEASURE = """
    from numba.core import event
    with event.install_recorder("numba:compile") as compiled:
        import nearkin as nk
        assert nk.Index and nk.measures and not compiled.buffer, "importing compiles nothing"
        distance = nk.distance([0, 0], [3, 4], "manhattan")
    print("compiled" if compiled.buffer else "loaded", distance)
"""


def test_processes_that_start_together_all_succeed_and_the_next_compiles_nothing(tmp_path):
    processes = [start_python(MEASURE, NEARKIN_CACHE_DIR=tmp_path) for _ in range(3)]
    assert [output_of(process).split()[1] for process in processes] == ["7.0"] * 3
    assert run_python(MEASURE, NEARKIN_CACHE_DIR=tmp_path) == "loaded 7.0"

    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    assert run_python(MEASURE, NEARKIN_CACHE_DIR=tmp_path) == "compiled 7.0"


def test_an_edit_to_a_file_that_a_kernel_calls_is_noticed(tmp_path):
    package = shutil.copytree(Path(nearkin.__file__).parent, tmp_path / "nearkin")
    variables = {"PYTHONPATH": tmp_path, "NEARKIN_CACHE_DIR": tmp_path / "cache"}
    assert run_python(MEASURE, **variables) == "compiled 7.0"
    norms = package / "measures" / "norms.py"
    norms.write_text(norms.read_text().replace("return abs(gap)", "return abs(gap) * 2", 1))
    assert run_python(MEASURE, **variables) == "compiled 14.0"
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert not list(package.rglob("*.nb?")), "nothing is written beside the sources"


def test_it_runs_where_nothing_can_be_written(tmp_path):
    # Permissions do not stop root, but nobody can make a folder inside a file.
    (tmp_path / "file").touch()
    nowhere = tmp_path / "file" / "home"
    assert run_python(MEASURE, NEARKIN_CACHE_DIR="", HOME=nowhere, XDG_CACHE_HOME=nowhere) == "compiled 7.0"


def test_other_peoples_named_tuples_are_left_alone():
    code = """
        import collections, numba, nearkin.search
        Trip = collections.namedtuple("Trip", "distance term")
        print(numba.njit(lambda trip: trip.distance + trip.term)(Trip(1, 2)))
    """
    assert run_python(code) == "3"
