"""Package attributes that are imported on first use (PEP 562)."""

import sys
from collections.abc import Callable, Mapping
from importlib.util import resolve_name
from typing import Any


def lazy_exports(package: str, modules: Mapping[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a package that exports names without importing their modules yet.

    `modules` maps each name to the module that defines it, absolute or relative to the package:

        __getattr__, __dir__ = lazy_exports(__name__, {"ICP": ".icp"})
    """

    def get(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        # This is `from module import name`, which also finds a submodule that nothing has imported yet.
        return getattr(__import__(resolve_name(modules[name], package), fromlist=[name]), name)

    def names() -> list[str]:
        return sorted({*vars(sys.modules[package]), *modules})

    return get, names
