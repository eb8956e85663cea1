"""Independent tasks, run in turn or on an executor, with the same results either way."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

from bayes_annot.progress import progress_bar


def run_all[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], executor: Executor | None, label: str, *, progress: bool
) -> list[Result]:
    """Do the work on every task, and return the results in order. Each task must carry its own seed."""
    futures = [executor.submit(work, task) for task in tasks] if executor else []
    results = []
    try:
        with progress_bar(label, len(tasks), show=progress) as advance:
            for k, task in enumerate(tasks):
                results.append(futures[k].result() if futures else work(task))
                advance(k + 1)
    finally:
        for future in futures[len(results) :]:
            future.cancel()
    return results
