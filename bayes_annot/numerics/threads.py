"""Work on several cores, with results that do not depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

MOST_THREADS = 4
"""For work in which each thread holds large arrays of its own, and often needs Python's lock."""


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def n_threads(n_tasks: int) -> int:
    """Work that is already in a thread starts no more."""
    return min(n_cores(), n_tasks) if threading.current_thread() is threading.main_thread() else 1


def in_threads[Task, Result](work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """As `map`. The first task runs alone, so that whatever it prepares or compiles is there for the rest."""
    yield from map(work, tasks[:1])
    if (n := n_threads(min(len(tasks) - 1, MOST_THREADS))) < 2:
        yield from map(work, tasks[1:])
        return
    context = copy_context()  # it holds NumPy's errstate
    with ThreadPoolExecutor(n) as threads:
        yield from threads.map(lambda task: context.copy().run(work, task), tasks[1:])
