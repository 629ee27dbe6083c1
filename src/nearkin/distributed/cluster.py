"""The Dask client, and what every task that runs on its workers has in common."""

import functools
import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any, NamedTuple, ParamSpec, TypeVar

import dask
import distributed
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from nearkin.compiled.threads import count_threads, one_thread

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE = 5  # seconds, for a scheduler to answer and for its first worker to join
_MERGED_AT_ONCE = 8
_LEAST_WORKER_MEMORY = 2**31


class Capacity(NamedTuple):
    workers: dict[str, int]
    """The threads of each, by its address."""
    memory: float

    @property
    def threads(self) -> int:
        return sum(self.workers.values())


def current_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Start one first, as in distributed.Client('tcp://scheduler:8786')."
        ) from None


def capacity(client: Any) -> Capacity:
    """Of the workers that there are now. Refuses a cluster that could not run the tasks."""
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise ValueError(
            f"The scheduler at {client.scheduler.address} has no workers. Start some with `dask worker`, or "
            "wait for them with client.wait_for_workers(1)."
        ) from None
    for worker, found in client.run(version, "nearkin", on_error="return").items():
        if found != version("nearkin") and not isinstance(found, OSError):  # which is a worker that has left
            has = f"nearkin {found}" if isinstance(found, str) else "no nearkin"
            raise ValueError(f"The worker at {worker} has {has}. Install {version('nearkin')} on every one.")
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return Capacity(
        {address: worker["nthreads"] for address, worker in workers.items()},
        sum(worker["memory_limit"] or float("inf") for worker in workers.values()),
    )


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at an address or, with None, of a new cluster on this machine."""
    with ExitStack() as stack:
        # Whatever fails reaches the caller as an exception, so the log would only repeat it.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        try:
            scheduler = stack.enter_context(local_cluster()) if address is None else address
            client = stack.enter_context(distributed.Client(scheduler, timeout=PATIENCE))
        except (OSError, ValueError) as error:
            if address is None:
                raise
            raise ValueError(
                f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` printed, "
                "such as tcp://10.0.0.5:8786, or 'local'."
            ) from error
        yield client


def local_cluster(**settings: Any) -> Any:
    """Workers of one thread, as many as the cores and the memory allow. Every port is on loopback."""
    workers = max(1, min(count_threads(None), distributed.system.MEMORY_LIMIT // _LEAST_WORKER_MEMORY))
    defaults = {"n_workers": workers, "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    return distributed.LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        # With no dashboard, the scheduler and each worker still serve HTTP, by default to the network.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **defaults | settings,
    )


def task(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A worker runs a task on each of its threads, so a task must not start threads of its own."""

    @functools.wraps(function)
    def on_one_thread(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with one_thread():
            return function(*args, **keywords)

    return on_one_thread


class Graph:
    """Tasks that are added one by one. Chained `dask.delayed` calls would copy the graph at each link."""

    def __init__(self) -> None:
        self._token = uuid.uuid4().hex
        self._tasks: dict[Any, Any] = {}
        self._inputs: dict[Any, Delayed] = {}

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """An argument may be a `Delayed` or an earlier task, and then stands for its result."""
        key = f"{function.__name__.strip('_')}-{self._token}", len(self._tasks)
        self._inputs |= {each.key: each for each in arguments if isinstance(each, Delayed)}
        references = (TaskRef(each.key) if isinstance(each, Delayed) else each for each in arguments)
        self._tasks[key] = Task(key, function, *references)
        return TaskRef(key)

    def reduce(self, merge: Callable[..., Any], results: Sequence[TaskRef], *settings: Any) -> TaskRef:
        """Merge a few results at a time, in their order. `merge` takes the settings, and then the results."""
        while len(results) > 1:
            starts = range(0, len(results), _MERGED_AT_ONCE)
            results = [self.add(merge, *settings, *results[at : at + _MERGED_AT_ONCE]) for at in starts]
        return results[0]

    def delayed(self, results: Sequence[TaskRef]) -> list[Delayed]:
        inputs = [*self._inputs.values()]
        graph = HighLevelGraph.from_collections(self._token, self._tasks, dependencies=inputs)
        return [Delayed(result.key, graph, layer=self._token) for result in results]

    def compute(self, results: Sequence[TaskRef]) -> list[Any]:
        return list(current_client().gather(self.submit(results)))

    def submit(self, results: Sequence[TaskRef]) -> list[Any]:
        """Start the work, and return a future for each result."""
        with _large_graphs():
            return list(current_client().compute(self.delayed(results), optimize_graph=False))

    def persist(self, results: Sequence[TaskRef], preferred: str | None = None) -> list[Delayed]:
        """Start the work, and keep the results on the workers. One that is lost is worked out again."""
        place = {"workers": [preferred], "allow_other_workers": True} if preferred else {}
        with _large_graphs():
            return list(current_client().persist(self.delayed(results), optimize_graph=False, **place))


def _large_graphs() -> Any:
    """Data in a graph outlives the loss of a worker, where the scattering that Dask would advise does not."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


def shared(value: Any) -> Delayed:
    """A value that many tasks take. It is sent once, and the scheduler keeps it in case a worker is lost."""
    graph = Graph()
    return graph.persist([graph.add(_given, value)])[0]


def _given(value: Any) -> Any:
    return value
