"""Ending on SIGTERM as on Ctrl-C: by an exception, so that `finally` blocks remove what is half written."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Turn a signal that would kill the process into `SystemExit(128 + signal)`. Handlers of others are left alone."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        # `timeout` signals twice, and the second must not interrupt the clean-up.
        if not isinstance(sys.exception(), SystemExit):
            raise SystemExit(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    taken = [number for number in _SIGNALS if in_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        # Compiled libraries may swallow the exception, or put one of their own in its place.
        if received:
            raise SystemExit(128 + received[0])
