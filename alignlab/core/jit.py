"""Numba's `njit` with a cache that is only ever an optimisation.

With `njit(cache=True)`, a read-only installation fails on import, a full disk fails on the first call, and a damaged
cache file fails or crashes every run until someone deletes it. Here each of those costs one compilation.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import register_jitable

from alignlab.core.compile_notice import announce_compilation
from alignlab.core.files import atomic_path

_DIGEST_BYTES = hashlib.sha256().digest_size


def jit(function: Callable[..., Any] | None = None, /, *, allocates: bool = False, **options: Any) -> Any:
    """Use as `@jit` or `@jit(fastmath=True)`. The options are `njit`'s, without `cache`.

    Args:
        allocates: Whether the function makes arrays. Others do without reference counts, and so compile sooner.
    """
    if function is None:
        return partial(jit, allocates=allocates, **options)
    options |= {"_nrt": allocates, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)  # noqa: TID251
    # Numba raises RuntimeError when it finds no folder that it can write to.
    with suppress(RuntimeError):
        dispatcher._cache = _VerifiedCache(function)
    return dispatcher


def jit_helper(**options: Any) -> Any:
    """For a function that only compiled code in its own file calls. It is spared a wrapper for calls from Python."""
    return register_jitable(_nrt=False, no_cfunc_wrapper=True, **options)


class _Announcer(event.Listener):
    """Numba calls it only for what is not in the cache."""

    def on_start(self, _: event.Event) -> None:
        announce_compilation()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


class _VerifiedCache(FunctionCache):
    """Numba's choice of folder and its keys, over files that carry a checksum."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = repr((numba.__version__, self._impl.locator.get_source_stamp()))
        self._cache_file = _CacheFiles(Path(self.cache_path), self._impl.filename_base, stamp.encode())

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CacheFiles:
    """One file a key, with no index that could disagree with it.

    The checksum covers `stamp`, so code from another source or another Numba is passed over as damaged code is,
    and is replaced by the next `save`.
    """

    def __init__(self, folder: Path, stem: str, stamp: bytes) -> None:
        self.folder, self.stem, self.stamp = folder, stem, stamp

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            digest, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == self._digest(body):
                return pickle.loads(body)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        body = dumps(compiled)
        with atomic_path(self._path(key)) as scratch:
            scratch.write_bytes(self._digest(body) + body)

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc"

    def _digest(self, body: bytes) -> bytes:
        return hashlib.sha256(self.stamp + body).digest()
