"""What engines, stores, part formats and commands that read or write data build on.

`docs/reference/extension-points.md` has the contracts, and `mr_conformance` tests an engine or a
store against them. A member or an argument that `tests/public_api.txt` lacks is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mr_local.division import Division, divide
    from mr_local.sorting import sorted_lines
    from mr_parts.finishing import Finisher
    from mr_parts.time_index import Clock, starts_span, union
    from mrcore.model.order_tokens import order_token
    from mrcore.run.driver import Driver
    from mrcore.run.engine import Engine, Output, Trial
    from mrcore.run.format_check import refuse_wrong_format
    from mrcore.run.formats import to_schema
    from mrcore.run.job_loader import JobLoader
    from mrcore.run.planner import Run
    from mrcore.run.time_bounds import moment
    from mrcore.shipping.bundle import Bundle
    from mrcore.shipping.tasks import Tasks
    from mrcore.storage.guards import foreign_entries
    from mrcore.storage.listing import read_manifest
    from mrcore.storage.manifest import COMMITTED, Manifest, Part, part_name
    from mrcore.storage.signatures import compression_of
    from mrcore.storage.splits import Split
    from mrcore.storage.stores import Replaced, Store, StoredFile, Transaction
    from mrcore.storage.unpacking import Damaged, Member
    from mrcore.streaming.batches import Batch, Counted, TsvBatch
    from mrcore.streaming.parsing import Parser, Text
    from mrcore.streaming.plan import Argument, BoundMapper, Layout, Step
    from mrcore.streaming.reading import PartFormat, Shortcut, Span
    from mrcore.streaming.tally import Tally, TaskFailure
    from mrcore.streaming.task import Task, tune_collector

__all__ = [
    "COMMITTED",
    "Argument",
    "Batch",
    "BoundMapper",
    "Bundle",
    "Clock",
    "Counted",
    "Damaged",
    "Division",
    "Driver",
    "Engine",
    "Finisher",
    "JobLoader",
    "Layout",
    "Manifest",
    "Member",
    "Output",
    "Parser",
    "Part",
    "PartFormat",
    "Replaced",
    "Run",
    "Shortcut",
    "Span",
    "Split",
    "Step",
    "Store",
    "StoredFile",
    "Tally",
    "Task",
    "TaskFailure",
    "Tasks",
    "Text",
    "Transaction",
    "Trial",
    "TsvBatch",
    "compression_of",
    "divide",
    "foreign_entries",
    "moment",
    "order_token",
    "part_name",
    "read_manifest",
    "refuse_wrong_format",
    "sorted_lines",
    "starts_span",
    "to_schema",
    "tune_collector",
    "union",
]

_HOMES = {
    "mrcore.shipping.bundle": "Bundle",
    "mrcore.run.engine": "Engine Output Trial",
    "mrcore.run.driver": "Driver",
    "mr_parts.finishing": "Finisher",
    "mr_local.division": "Division divide",
    "mr_local.sorting": "sorted_lines",
    "mr_parts.time_index": "Clock starts_span union",
    "mrcore.run.formats": "to_schema",
    "mrcore.run.format_check": "refuse_wrong_format",
    "mrcore.run.time_bounds": "moment",
    "mrcore.run.job_loader": "JobLoader",
    "mrcore.run.planner": "Run",
    "mrcore.shipping.tasks": "Tasks",
    "mrcore.storage.guards": "foreign_entries",
    "mrcore.storage.listing": "read_manifest",
    "mrcore.storage.manifest": "COMMITTED Manifest Part part_name",
    "mrcore.storage.signatures": "compression_of",
    "mrcore.storage.splits": "Split",
    "mrcore.storage.stores": "Replaced Store StoredFile Transaction",
    "mrcore.storage.unpacking": "Damaged Member",
    "mrcore.streaming.batches": "Batch Counted TsvBatch",
    "mrcore.model.order_tokens": "order_token",
    "mrcore.streaming.parsing": "Parser Text",
    "mrcore.streaming.plan": "Argument BoundMapper Layout Step",
    "mrcore.streaming.reading": "PartFormat Shortcut Span",
    "mrcore.streaming.tally": "Tally TaskFailure",
    "mrcore.streaming.task": "Task tune_collector",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import a name on first use, so that a task does not load what only the client needs."""
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
