"""A parallel `map` that stops when the parent or any worker process dies.

The standard library's pools share one queue. They deadlock if a worker is killed while
writing to it, and their workers do not detect the parent's death. Here each worker has
its own pipe, which closes when the process at either end exits.
"""

import gc
import multiprocessing
import os
import pickle
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from ..errors import CrfNerError
from .process_setup import raise_collection_threshold, run_inherited_setup

# A worker's memory budget, as a multiple of the memory in use after the first item.
_WORKER_MEMORY_FACTOR = 1.5
_CGROUP_MEMORY_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")


def map_on_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], processes: int
) -> Generator[Result]:
    """Yield `function(item)` for each item, in input order.

    Each worker holds one item at a time, so memory does not grow with `items`.
    Closing the generator kills the workers.

    Args:
        function: A picklable callable, which is sent to each worker once. An exception
            that it raises is raised again in the caller.
        items: Picklable arguments, which are consumed lazily.
        processes: The number of worker processes.

    Raises:
        CrfNerError: If a worker process dies.
    """
    # The fork server imports spaCy once, which saves each worker time and memory.
    multiprocessing.set_forkserver_preload(
        [f"{__package__}.worker_preload", "__main__", function.__module__]
    )
    with ExitStack() as workers:
        idle = [workers.enter_context(_start_worker()) for _ in range(processes)]
        _broadcast_value(idle, function)
        busy: deque[Connection] = deque()
        for item in items:
            pipe = idle.pop() if idle else busy[0]
            results = [_receive_result(busy.popleft())] if pipe in busy else []
            # Send the next item before yielding, so that the worker runs while the
            # caller consumes the result.
            _broadcast_value([pipe], item)
            busy.append(pipe)
            yield from results
        yield from map(_receive_result, busy)


def map_on_available_cores[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], item_count: int
) -> Generator[Result]:
    """Run `map_on_processes` with a worker for each core, as far as memory allows.

    The first item runs in this process, which measures the memory that a worker needs,
    and fills Numba's cache. So do the others, if at most one worker is possible.
    """
    items = iter(items)
    yield from map(function, islice(items, 1))
    core_count = os.process_cpu_count() or 1
    process_count = min(item_count - 1, core_count, _count_workers_that_fit_in_memory())
    if process_count > 1:
        yield from map_on_processes(function, items, process_count)
    else:
        yield from map(function, items)


def _count_workers_that_fit_in_memory() -> int:
    process_bytes = psutil.Process().memory_info().rss
    available_bytes = psutil.virtual_memory().available
    # In a container, psutil reports the host's memory. Without a limit, the file is
    # missing or contains "max".
    with suppress(OSError, ValueError):
        limit_bytes = int(_CGROUP_MEMORY_LIMIT_PATH.read_bytes())
        available_bytes = min(available_bytes, limit_bytes - process_bytes)
    return int(available_bytes / (_WORKER_MEMORY_FACTOR * process_bytes))


@contextmanager
def _start_worker() -> Iterator[Connection]:
    """Start a worker, yield the parent's end of its pipe, and kill it on exit."""
    parent_end, worker_end = multiprocessing.Pipe()
    process = multiprocessing.Process(
        target=_run_worker, args=(worker_end,), daemon=True
    )
    with worker_end:
        process.start()
    try:
        yield parent_end
    finally:
        process.kill()
        process.join()
        parent_end.close()


def _run_worker(pipe: Connection) -> None:
    """Receive a function, then apply it to each received item until `pipe` closes."""
    # The parent process handles SIGINT and kills the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise_collection_threshold()
    # A spawned worker has no fork server to have done this.
    run_inherited_setup()
    with suppress(EOFError, OSError):
        function = pipe.recv()
        gc.freeze()
        while True:
            item = pipe.recv()
            try:
                result = function(item)
            except Exception as error:
                result = error
            pipe.send(result)


def _broadcast_value(pipes: list[Connection], value: Any) -> None:
    # The pickler of `Connection.send` would move torch tensors to shared memory.
    data = pickle.dumps(value)
    with _wrap_pipe_errors():
        for pipe in pipes:
            pipe.send_bytes(data)


def _receive_result(pipe: Connection) -> Any:
    with _wrap_pipe_errors():
        result = pipe.recv()
    if isinstance(result, Exception):
        raise result
    return result


@contextmanager
def _wrap_pipe_errors() -> Iterator[None]:
    try:
        yield
    except EOFError, OSError:
        raise CrfNerError(
            "A worker process died, so the job was stopped. If it ran out of memory, "
            "reduce `processes`."
        ) from None
