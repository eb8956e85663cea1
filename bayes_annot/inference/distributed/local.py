"""A Dask cluster on this machine, which runs as a program of its own.

Dask's workers import the main module of the program that starts them. Were that the user's script, a script without a
main guard would begin its fit again in each worker. Here the main module is this file. What Dask does to logging and
to environment variables also stays out of the user's process.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE, Popen

import dask
from distributed import LocalCluster

from bayes_annot.errors import DataError


@contextmanager
def local_cluster() -> Iterator[str]:
    """Start a cluster with the caller's import path and Dask settings, yield its address, and close it."""
    program = Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,  # a cluster that closes in mid-work logs errors, and real failures are raised in the client
        start_new_session=True,  # Ctrl-C then reaches only the caller, which closes the cluster in good order
    )
    assert program.stdin
    assert program.stdout
    try:
        pickle.dump(dask.config.config, program.stdin)
        program.stdin.flush()
        address = program.stdout.readline().decode().strip()
        if not address:
            raise DataError("The local cluster did not start. Start a distributed.Client, and give it as scheduler=.")
        yield address
    finally:
        program.communicate(b"close\n")


def _serve() -> None:
    """Run a cluster until the caller sends a line, or dies. Its address is all that the caller gets to read."""
    to_caller = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    dask.config.set(pickle.load(sys.stdin.buffer))
    # With no dashboard Dask still serves HTTP, by default on the port that the user's own cluster would want.
    any_port = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", dashboard_address=None, scheduler_kwargs=any_port) as cluster:
        os.write(to_caller, f"{cluster.scheduler_address}\n".encode())
        sys.stdin.buffer.readline()


if __name__ == "__main__":
    _serve()
