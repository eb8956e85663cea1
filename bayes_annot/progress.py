"""Progress on standard error, with the time that is left. Work that is over in a moment shows nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE = 1.0
"""A bar appears after so many seconds."""
LOG_EVERY = 15.0
"""Lines are so many seconds apart, where standard error is a file and cannot redraw."""

type Advance = Callable[[int], None]
type Show = Callable[[str, float], None]
"""This shows a text, and the share of the work that is done."""


def say(message: str, *, show: bool) -> None:
    """Write a line of progress."""
    if show:
        print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    """Write a length of time in round numbers, in the unit that suits it."""
    unit, length = ("hour", 3600) if seconds >= 3600 else ("minute", 60) if seconds >= 90 else ("second", 1)
    n = max(int(float(f"{round(seconds / length):.2g}")), 1)
    return f"{n:,} {unit}{'s' * (n > 1)}"


def status(done: int, total: int, seconds: float, *, is_a_guess: bool = False) -> str:
    """Say how far the work has come in so many seconds, and how long the rest will take at that pace."""
    count = f"{done:,} of {'perhaps ' * is_a_guess}{total:,}"
    return f"{count}, about {duration(seconds * (total - done) / done)} left" if 0 < done < total else count


@contextmanager
def progress_bar(label: str, total: int, *, show: bool, is_a_guess: bool = False) -> Iterator[Advance]:
    """Yield a function to call with the number of steps done so far. A total that is a guess grows if it must."""
    start = time.monotonic()
    due = start + PATIENCE
    draw: Show | None = None

    def advance(done: int) -> None:
        nonlocal due, draw
        if not show or (now := time.monotonic()) < due:
            return
        end = max(total, done + done // 4 + 1) if is_a_guess else total
        text = f"{label}: {status(done, end, now - start, is_a_guess=is_a_guess)}"
        if sys.stderr.isatty():
            draw = draw or _open_bar(stack)
            draw(text, done / max(end, 1))
        else:
            say(text, show=True)
            due = now + LOG_EVERY

    with ExitStack() as stack:
        yield advance


def _open_bar(stack: ExitStack) -> Show:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns = BarColumn(), "{task.description}"
    bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False))
    task = bar.add_task("", total=1)
    return lambda text, share: bar.update(task, description=text, completed=share)
