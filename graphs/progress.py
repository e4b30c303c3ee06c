"""Progress of slow work that starts far from any caller who could pass it a callback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Reporter = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""

_listener: ContextVar[Reporter | None] = ContextVar("listener", default=None)


@contextmanager
def listening(report: Reporter) -> Iterator[None]:
    token = _listener.set(report)
    try:
        yield
    finally:
        _listener.reset(token)


def tell_listener(text: str, done: int, total: int) -> None:
    if report := _listener.get():
        report(text, done, total)
