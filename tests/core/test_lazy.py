import sys
from importlib import import_module

import pytest


@pytest.mark.parametrize("name", ["", ".solvers.clustering", ".solvers.alignment", ".solvers.scenes"])
def test_a_package_gives_every_name_that_it_lists(name):
    package = import_module(f"alignlab{name}")
    assert [getattr(package, export).__name__ for export in package.__all__] == package.__all__
    assert set(package.__all__) <= set(dir(package))
    assert not hasattr(package, "missing")


def test_a_module_is_imported_only_when_its_name_is_used(tmp_path, monkeypatch):
    (tmp_path / "lazy_example").mkdir()
    (tmp_path / "lazy_example/heavy.py").write_text("ANSWER = 42")
    (tmp_path / "lazy_example/__init__.py").write_text(
        "from alignlab.core.lazy import lazy_exports\n"
        "__getattr__, __dir__ = lazy_exports(__name__, {'ANSWER': '.heavy'})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    package = import_module("lazy_example")
    assert "ANSWER" in dir(package)
    assert "lazy_example.heavy" not in sys.modules
    assert package.ANSWER == 42
