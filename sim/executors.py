"""Where a sweep's tasks run: on threads, on a Dask cluster, or on any executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from dfree.kernels.threads import allowed_cores


class Pool(NamedTuple):
    executor: Executor
    workers: Callable[[], int]  # a cluster's can change
    task_seconds: float  # long enough to hide the cost of handing a task out


@contextmanager
def open_pool(workers: int | None, scheduler: Any) -> Iterator[Pool]:
    """`scheduler` is None, a Dask address or client, or an executor that has `workers`."""
    cores = allowed_cores(workers)
    with ExitStack() as stack:
        if scheduler is None:
            threads = ThreadPoolExecutor(cores)
            stack.callback(threads.shutdown, cancel_futures=True)
            yield Pool(threads, lambda: cores, 0.05)
        elif isinstance(scheduler, Executor):
            yield Pool(scheduler, lambda: cores, 0.25)
        else:
            client = (
                stack.enter_context(_connect(scheduler))
                if isinstance(scheduler, str)
                else scheduler
            )
            if not hasattr(client, "get_executor"):
                raise TypeError(
                    f"scheduler must be an address, a Dask client or an executor, not {client!r}"
                )
            executor = client.get_executor(pure=False, retries=2)
            stack.callback(executor.shutdown, wait=False)
            yield Pool(executor, lambda: workers or max(sum(client.nthreads().values()), 1), 0.25)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask; install dfree with its `cluster` extra") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from None
