"""Work on several cores, with results that do not depend on how many there are."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import pairwise

MOST_THREADS = 4
"""No more threads than this are used, as each holds large arrays and often needs Python's lock."""


def n_cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def n_threads(n_tasks: int) -> int:
    """Choose the number of threads for this many tasks. Work that is already in a thread starts no more."""
    return min(n_cores(), n_tasks) if threading.current_thread() is threading.main_thread() else 1


def even_runs(n: int, most: float) -> list[slice]:
    """Cut `range(n)` into at most so many runs, or one. Their number is a power of two, which cores share evenly."""
    n_runs = 2 ** int(math.log2(max(most, 1)))
    return [slice(*ends) for ends in pairwise(n * k // n_runs for k in range(n_runs + 1))]


def in_threads[Task, Result](work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Map the work over the tasks. The first runs alone, so that what it prepares or compiles serves the rest."""
    yield from map(work, tasks[:1])
    n = n_threads(min(len(tasks) - 1, MOST_THREADS))
    if n < 2:
        yield from map(work, tasks[1:])
        return
    context = copy_context()  # it holds NumPy's errstate
    with ThreadPoolExecutor(n) as threads:
        yield from threads.map(lambda task: context.copy().run(work, task), tasks[1:])


def side_by_side[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], most_threads: int | None = None
) -> list[Result]:
    """Map the work over tasks of equal size. This thread takes its share, as each other one holds memory of its own."""
    n = n_threads(len(tasks[:most_threads]))
    if n < 2:
        return list(map(work, tasks))
    n_own = len(tasks) // n
    threads = ThreadPoolExecutor(n - 1)
    try:
        rest = [threads.submit(copy_context().run, work, task) for task in tasks[n_own:]]
        return [*map(work, tasks[:n_own]), *(part.result() for part in rest)]
    finally:
        threads.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the tasks that have yet to begin
