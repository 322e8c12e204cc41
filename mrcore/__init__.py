"""MRToolkit: MapReduce jobs on logs, with the same answer on a laptop and on a cluster."""

from typing import TYPE_CHECKING, Any

from mrcore.errors import MRError, UsageError, WrongFormat, printable
from mrcore.model.block_parsing import LinePattern
from mrcore.model.components import (
    Aggregator,
    Emitted,
    Groups,
    Mapper,
    Reducer,
    batched,
    passthrough,
    pure,
)
from mrcore.model.conditions import Condition
from mrcore.model.declaration import Input, Stage
from mrcore.model.derived import TZ, Derived, Noted, Option
from mrcore.model.exporter import Column, Exporter
from mrcore.model.field_types import Json, Verbatim
from mrcore.model.importer import Importer, Unparsable
from mrcore.model.numbers import Number, add_numbers, format_number, number
from mrcore.model.records import (
    MISSING,
    Fields,
    Names,
    Record,
    as_dict,
    sort_key,
    texts,
    unique_names,
)
from mrcore.model.wire import decode, encode, escape
from mrcore.model.zones import time_zone
from mrcore.run.job import Job
from mrcore.wording import format_option

if TYPE_CHECKING:
    from mrcore.registry.hookspecs import hookimpl
    from mrcore.run.dataset import Dataset, open_dataset
    from mrcore.run.result import Result

__all__ = [
    "MISSING",
    "TZ",
    "Aggregator",
    "Column",
    "Condition",
    "Dataset",
    "Derived",
    "Emitted",
    "Exporter",
    "Fields",
    "Groups",
    "Importer",
    "Input",
    "Job",
    "Json",
    "LinePattern",
    "MRError",
    "Mapper",
    "Names",
    "Noted",
    "Number",
    "Option",
    "Record",
    "Reducer",
    "Result",
    "Stage",
    "Unparsable",
    "UsageError",
    "Verbatim",
    "WrongFormat",
    "add_numbers",
    "as_dict",
    "batched",
    "decode",
    "encode",
    "escape",
    "format_number",
    "format_option",
    "hookimpl",
    "number",
    "open_dataset",
    "passthrough",
    "printable",
    "pure",
    "sort_key",
    "texts",
    "time_zone",
    "unique_names",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import a name on first use, so that a task does not wait for pluggy."""
        from importlib import import_module

        late = {"hookimpl": "registry.hookspecs", "Result": "run.result"}
        if module := (late | dict.fromkeys(["Dataset", "open_dataset"], "run.dataset")).get(name):
            return getattr(import_module(f"mrcore.{module}"), name)
        raise AttributeError(f"module 'mrcore' has no attribute {name!r}")
