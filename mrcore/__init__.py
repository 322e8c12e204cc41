"""MRToolkit: MapReduce jobs on logs, with the same answer on a laptop and on Hadoop."""

from typing import TYPE_CHECKING, Any

from mrcore.components import Aggregator, Emitted, Mapper, Reducer, passthrough
from mrcore.errors import MRError, UsageError, WrongFormat
from mrcore.importer import Derived, Importer, Unparsable
from mrcore.job import Job
from mrcore.numbers import Number, add_numbers, format_number, number
from mrcore.records import Fields, Names, Record, sort_key, texts, unique_names
from mrcore.stages.declaration import Input, Stage
from mrcore.wire import decode, encode, escape

if TYPE_CHECKING:
    from mrcore.hookspecs import hookimpl
    from mrcore.result import Result

__all__ = [
    "Aggregator",
    "Derived",
    "Emitted",
    "Fields",
    "Importer",
    "Input",
    "Job",
    "MRError",
    "Mapper",
    "Names",
    "Number",
    "Record",
    "Reducer",
    "Result",
    "Stage",
    "Unparsable",
    "UsageError",
    "WrongFormat",
    "add_numbers",
    "decode",
    "encode",
    "escape",
    "format_number",
    "hookimpl",
    "number",
    "passthrough",
    "sort_key",
    "texts",
    "unique_names",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Tasks import this package too, and should not pay for pluggy."""
        from importlib import import_module

        if module := {"hookimpl": "hookspecs", "Result": "result"}.get(name):
            return getattr(import_module(f"mrcore.{module}"), name)
        raise AttributeError(f"module 'mrcore' has no attribute {name!r}")
