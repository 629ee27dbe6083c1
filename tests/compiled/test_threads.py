import os
import threading
import time

import pytest

from nearkin.compiled.threads import Job, count_threads, each_in_threads


def test_every_task_runs_once_on_the_threads_asked_for():
    together = threading.Barrier(3, timeout=30)
    done = []

    def work(task):
        together.wait()
        done.append((task, threading.get_ident()))

    Job(3).run(work, range(30))
    assert sorted(task for task, _ in done) == list(range(30))
    assert len({thread for _, thread in done}) == 3


def test_a_failure_reaches_the_caller_and_stops_the_other_threads():
    job, started = Job(2), []

    def work(task):
        started.append(task)
        if task == 1:
            raise KeyError("the cause")
        for _ in range(3000):
            job.checkpoint()
            time.sleep(0.01)

    with pytest.raises(KeyError, match="the cause"):
        job.run(work, range(100))
    assert sorted(started) == [0, 1]


def test_tasks_may_run_tasks():
    job, done = Job(4), []
    job.run(lambda outer: job.run(lambda inner: done.append((outer, inner)), range(5)), range(5))
    assert len(set(done)) == 25


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 8), (-1, 8), (-2, 7), (-99, 1), (3, 3), (20, 20)])
def test_thread_counts(n_jobs, threads, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert count_threads(n_jobs) == threads


def test_a_worker_process_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert count_threads(None) == 1


def test_of_several_faults_in_the_input_the_first_items_is_raised():
    second_failed = threading.Event()

    def work(item):
        if item == "first":
            assert second_failed.wait(10)
        second_failed.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match="first"):
        Job(2).lend(each_in_threads, work, ["first", "second"])
