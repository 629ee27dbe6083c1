"""The examples that are no doctests. Those of pip are in test_packaging.py."""

import doctest
import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pytest

import nearkin as nk
from nearkin.cli import main
from tests.manual.pages import PAGES, blocks, shell_examples
from tests.processes import ROOT

CLUSTERS = "clusters.md"
SCHEDULER_HOST = "10.0.0.5"


def test_every_example_is_of_a_kind_that_is_run():
    assert {example.words[0] for page in PAGES for example in shell_examples(page)} == {
        "nearkin",
        "dask",
        "make",
        "pip",
    }
    others = [
        (page, language)
        for page in PAGES
        for language, text in blocks(page)
        if language not in ("sh", "console") and not text.startswith(">>> ")
    ]
    assert others == [(CLUSTERS, "python"), ("saving.md", "json")]  # The first runs in tests/distributed.


@pytest.mark.parametrize(
    "page", [page for page in PAGES if shell_examples(page, "nearkin") and page != CLUSTERS]
)
@pytest.mark.usefixtures("customers", "penguins", "tickets", "ratings")
def test_commands_run_and_print_what_is_shown(page, run_in_terminal, monkeypatch):
    monkeypatch.setattr("nearkin.cli.notes._CompileNotice.given", True)
    for words, shown in shell_examples(page, "nearkin"):
        result = run_in_terminal("", *words[1:])
        assert result.status == 0, (words, result.err)
        if shown:
            printed = result.err + result.out
            assert doctest.OutputChecker().check_output(shown, printed, doctest.NORMALIZE_WHITESPACE), printed


@contextmanager
def dask_process(words, *options):
    """On loopback, whatever the manual's address."""
    command = [sys.executable, "-m", *words, "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", *options]
    with subprocess.Popen([*command, "--no-dashboard"]) as process:
        try:
            yield process
        finally:
            process.terminate()


def address_of(scheduler, file):
    deadline = time.monotonic() + 120
    while not (file.exists() and file.read_text().endswith("}")):
        assert scheduler.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return json.loads(file.read_text())["address"]


def test_a_cluster_starts_and_serves_the_commands(customers, folder):
    from distributed import Client

    for name in ("customers", "new"):
        Path(name).mkdir()
        customers.to_parquet(f"{name}/0.parquet")
    customers.to_csv("everyone.csv", index=False)
    assert main(["fit", "customers.csv", "--target", "churn", "-o", "churn.nk"]) == 0

    def on_loopback(example, address=""):
        text = "\n".join(example.words).replace(f"tcp://{SCHEDULER_HOST}:8786", address)
        words = text.replace(SCHEDULER_HOST, "127.0.0.1").splitlines()
        assert set(re.findall(r"\d+\.\d+\.\d+\.\d+", " ".join(words))) <= {"127.0.0.1"}
        return words

    scheduler, worker = shell_examples(CLUSTERS, "dask")
    with ExitStack() as stack:
        process = stack.enter_context(dask_process(on_loopback(scheduler), "--port=0", "--scheduler-file=at"))
        address = address_of(process, folder / "at")
        stack.enter_context(dask_process(on_loopback(worker, address), "--no-nanny"))
        with Client(address) as client:
            client.wait_for_workers(1, timeout=120)
        for example in shell_examples(CLUSTERS, "nearkin"):
            *_, result = words = on_loopback(example, address)
            assert main(words[1:]) == 0, words
            assert len(pd.read_parquet(result)) >= len(customers)
            Path(result).unlink()


def test_make_knows_the_targets():
    """Only a dry run, since they are these very tests, the demo that another runs, and the benchmarks."""
    for page in PAGES:
        for words, _ in shell_examples(page, "make"):
            subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)


def test_the_manifest_is_the_one_that_is_saved():
    [(_, shown)] = blocks("saving.md", "json")
    nk.Index([[0, 1], [2, 3]]).save("index.nk")
    content = Path("index.nk").read_bytes()
    length = int.from_bytes(content[16:24], "little")
    assert json.loads(content[44 : 44 + length]) == json.loads(shown)
