"""The connection to a cluster, and sums over its partitions."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import dask
from distributed import Client, Future

from bayes_annot.errors import DataError
from bayes_annot.inference.distributed.local import local_cluster
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.protocols import Expectations

FAN_IN = 8
"""Partial sums that one task adds up."""


@contextmanager
def connected(scheduler: Any) -> Iterator[Client]:
    """A client for an address, or for a cluster that is started here. A client that is given stays open."""
    with ExitStack() as stack:
        # Whatever workers need travels inside tasks, and is not scattered, so that a lost worker's share can be redone.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}))
        if isinstance(scheduler, Client):
            yield scheduler
            return
        if scheduler in (None, "local"):
            scheduler = stack.enter_context(local_cluster())
        try:
            client = Client(scheduler, set_as_default=False)
        except (OSError, TypeError, ValueError) as error:
            raise DataError(
                f"No Dask scheduler answers at {scheduler!r} ({error}). "
                'Give an address such as "tcp://host:8786", a Client, or "local".'
            ) from None
        stack.callback(client.close)
        yield client


def on_each(client: Client, function: Callable[..., Any], parts: list[Any], *common: Any) -> list[Future]:
    """function(part, *common) for each future, or tuple of futures. The common arguments are sent once."""
    call = client.submit(_Call(function, common).itself, pure=False)
    return client.map(_Call.on, [call] * len(parts), parts, pure=False, key=getattr(function, "__name__", "pass"))


def sent(client: Client, design: Design) -> Future:
    """The design on a worker. It travels in a task, so it is sent again if that worker is lost."""
    return client.submit(_Held(design).take, pure=False)


@dataclass(frozen=True, eq=False)
class _Held:
    """Keeps Dask from taking a record apart in search of tasks."""

    design: Design

    def take(self) -> Design:
        return self.design


@dataclass(frozen=True, eq=False)
class _Call:
    """Also keeps Dask from searching the arguments for tasks."""

    function: Callable[..., Any]
    common: tuple[Any, ...]

    def itself(self) -> "_Call":
        return self

    def on(self, part: Any) -> Any:
        return self.function(part, *self.common)


@dataclass(frozen=True, eq=False)
class OnCluster:
    """The data as EM meets it. Sums follow the order of the partitions, so they do not depend on the workers."""

    client: Client
    designs: list[Future]
    layout: Layout
    whole: Design | None = None

    def total(self, function: Callable[[Design], Expectations]) -> Expectations:
        with _interrupt_held() as interrupted:
            return self._total(function, interrupted)

    def _total(self, function: Callable[[Design], Expectations], interrupted: threading.Event) -> Expectations:
        sums = on_each(self.client, function, self.designs)
        while len(sums) > 1:
            groups = (sums[k : k + FAN_IN] for k in range(0, len(sums), FAN_IN))
            sums = [self.client.submit(_added, *group, pure=False) for group in groups]
        while not interrupted.wait(0.001):
            if sums[0].status not in ("pending", "lost"):
                return sums[0].result()
        raise KeyboardInterrupt


@contextmanager
def _interrupt_held() -> Iterator[threading.Event]:
    """Notes Ctrl-C and raises it afterwards. Inside Dask it could be lost in a finaliser, or leave a lock held."""
    interrupted = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt


def _added(*parts: Expectations) -> Expectations:
    return reduce(add, parts)
