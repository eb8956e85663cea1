"""Clocks, memory and rows of the table. The peers' scripts use this too, so it needs only the standard library."""

import json
import re
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).parent


def timed(work):
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def quickest(work, repeats=3):
    return min(timed(work)[1] for _ in range(repeats))


def seconds(work, most=3):
    """The quickest of a few runs, or one run if it is long."""
    found = []
    while len(found) < most and sum(found) < 15:
        found.append(timed(work)[1])
    return min(found)


def resident(field="VmRSS"):
    """Bytes of this process in memory now, or at its peak with "VmHWM"."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def with_memory(work):
    """The result, the seconds, and the peak of resident bytes above those at the start."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident()
    return *timed(work), resident("VmHWM") - before


def in_process(python, script, *arguments, env=None):
    """What a script of `processes/` prints last, as JSON."""
    command = [python, "-m", f"processes.{script}", *map(str, arguments)]
    done = subprocess.run(command, cwd=HERE, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{script} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def require(agrees, what):
    if not agrees:
        raise SystemExit(f"The results disagree, so their times mean nothing: {what}.")


def amount(value, unit):
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{digits} {unit}".strip()


def row(work, beside, ours, theirs, unit, *, more_is_better=False):
    ratio = ours / theirs
    said = (
        f"{ratio:.3g}× as many"
        if more_is_better
        else f"{1 / ratio:.3g}× less"
        if ratio < 1
        else f"{ratio:.3g}× as much"
    )
    return f"| {' | '.join((work, beside, amount(ours, unit), amount(theirs, unit), said))} |"


def note(work, found):
    return f"| {work} | | {found} | | |"
