"""MRToolkit: the public names of the core."""

from mrcore.errors import MRError, UsageError, WrongFormat
from mrcore.importer import Derived, Importer, Unparsable
from pluggy import HookimplMarker

hookimpl = HookimplMarker("mrtoolkit")
__all__ = ["Derived", "Importer", "MRError", "Unparsable", "UsageError", "WrongFormat", "hookimpl"]
