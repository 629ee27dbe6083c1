import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal

import nearkin as nk
from tests.processes import output_of, run_python, start_python
from tests.search.problems import make_problem

pytestmark = pytest.mark.xdist_group("euclidean 8-bit")


@pytest.fixture(scope="module")
def search():
    rows, queries, _ = make_problem("euclidean", "normal", 12, 0, rows=20_000, queries=1200)
    return rows, queries, nk.Index(rows, n_jobs=1).query(queries)


def test_threads_share_an_index_while_it_builds(search):
    rows, queries, (distances, ids) = search
    index = nk.Index(rows)
    batches = [slice(start, start + size) for start in range(0, 1000, 10) for size in (1, 3, 150)]
    with ThreadPoolExecutor(8) as pool:
        for batch, found in zip(
            batches, pool.map(lambda batch: index.query(queries[batch]), batches), strict=True
        ):
            assert_array_equal(found, (distances[batch], ids[batch]))


def test_joblib_workers_get_the_same_answers_from_memory_mapped_rows(search):
    rows, queries, expected = search
    query = joblib.delayed(nk.Index(rows).query)
    for found in joblib.Parallel(n_jobs=2, max_nbytes=1000)(query(queries) for _ in range(2)):
        assert_array_equal(found, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.usefixtures("search")
def test_a_child_forked_amid_searches_and_builds_can_search():
    code = """
        import os, signal, threading, warnings
        import numpy as np, nearkin as nk
        warnings.simplefilter("ignore", DeprecationWarning)
        rows = np.random.default_rng(0).normal(size=(20_000, 12))
        expected = nk.Index(rows).query(rows[:300])[1]
        shared = [nk.Index(rows)]

        def keep_building():
            while shared:
                shared[0] = index = nk.Index(rows)
                index.query(rows[:300])

        threading.Thread(target=keep_building, daemon=True).start()
        statuses = []
        for _ in range(15):
            child = os.fork()
            if not child:
                signal.alarm(60)
                os._exit(int((shared[0].query(rows[:300])[1] != expected).any()))
            statuses.append(os.waitpid(child, 0)[1])
        print(statuses, flush=True)
        os._exit(0)
    """
    assert run_python(code) == str([0] * 15)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("call", ["index.query(k=10)", "index.query(alike, k=4000)", "nk.pairwise(wide)"])
@pytest.mark.usefixtures("search")
def test_ctrl_c_stops_a_long_search_and_leaves_the_index_usable(call):
    process = start_python(f"""
        import signal, time
        import numpy as np, nearkin as nk
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rows = np.random.default_rng(0).normal(size=(300_000, 64))
        wide = rows.reshape(6000, -1)
        index = nk.Index(rows)
        expected = index.query(rows[:50])[1]
        # Neither compiling nor first touches of scattered results should fall in the measured time.
        alike = rows[:1].repeat(9000, axis=0)
        index.query(alike[:200], k=4000)
        nk.pairwise(wide[:2])
        try:
            print("searching", flush=True)
            {call}
        except KeyboardInterrupt:
            print("stopped", flush=True)
            before = time.process_time()
            time.sleep(0.5)
            print(time.process_time() - before < 0.2, (index.query(rows[:50])[1] == expected).all())
    """)
    assert process.stdout.readline() == "searching\n"
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == "stopped\n"
    assert output_of(process) == "True True", "the helper threads stop too"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_the_first_compilation_on_every_thread(tmp_path):
    code = """
        import logging, os, signal
        import numpy as np, nearkin as nk
        signal.signal(signal.SIGINT, signal.default_int_handler)

        class Interrupt(logging.Handler):
            def emit(self, record):
                if "_search_cells" in record.getMessage():
                    logging.getLogger("nearkin").removeHandler(self)
                    os.kill(os.getpid(), signal.SIGINT)

        logging.getLogger("nearkin").addHandler(Interrupt())
        logging.getLogger("nearkin").setLevel("INFO")
        rows = np.random.default_rng(0).normal(size=(20_000, 12))
        try:
            nk.Index(rows, n_jobs=3).query(rows)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code, NEARKIN_CACHE_DIR=tmp_path) == "stopped"
    assert list(tmp_path.glob("*_find_homes*"))
    assert not list(tmp_path.glob("*_search_cells*")), "no thread went on compiling"
