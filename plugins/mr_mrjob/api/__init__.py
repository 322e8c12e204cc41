"""The modules that a job imports as `mrjob`, written from mrjob 0.7.4's documented behaviour."""

import importlib
import sys

__version__ = "0.7.4"

_SUBMODULES = ("compat", "conf", "job", "parse", "protocol", "py2", "step", "util")


def install() -> None:
    """Make this package importable as `mrjob` in this process, in place of any real one."""
    sys.modules["mrjob"] = sys.modules[__name__]
    for name in _SUBMODULES:
        sys.modules[f"mrjob.{name}"] = importlib.import_module(f"{__name__}.{name}")
