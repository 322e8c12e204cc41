"""Run a job twice in this process: with every fast path, and with none."""

import traceback
from collections import Counter
from pathlib import Path

import attrs
import pytest

from mr_arrow.shortcut import ArrowShortcut
from mr_importers.apps.jsonl import _LateBlockParser
from mr_local import work
from mr_local.engine import LocalEngine
from mrcore import MRError
from mrcore.model.bound_field import BoundField
from mrcore.streaming import collector, map_task, parsing, reduce_task, selection
from mrcore.streaming.map_task import CallPerRecord, takes_counted
from support import output


@attrs.define
class Seen:
    """The reference's outcome, and how the fast run went."""

    outcome: dict
    # The records that a native reader accepted, and the tasks that gave their shortcut up.
    native: int
    retries: int
    # The names of the map strategies that took a batch.
    strategies: set


def _outcome(job, settings):
    try:
        result = job.run(outdir="out", force=True, debug=True, **settings)
    except MRError as error:
        return {"error": str(error)}
    return {
        "output": output("out"),
        "rejected": output("out/_rejected") if Path("out/_rejected").exists() else b"",
        "counters": dict(result.counters),
        "notes": dict(result.notes),
        "counts": (result.records_in, result.records_out, result.bad_records),
        "unparsable": result.unparsable_lines,
        # A note's example is the first that a task meets, which varies with the workers too.
        "warnings": sorted(w for w in result.warnings() if "such as" not in w),
    }


def _one_by_one(field, *columns):
    return list(map(field.value, *columns))


def _shortcut(engine, run, step, splits):
    fits = takes_counted(step) and work.with_shortcut(ArrowShortcut, step, splits, 1) != splits
    return ArrowShortcut if fits else None


def _watch_strategies(patch):
    """Return a set that gains the name of each strategy that takes a batch."""
    used = set()

    def watched(kind):
        class Watched(kind):
            def try_map(self, filtered):
                is_taken = super().try_map(filtered)
                if is_taken:
                    used.add(kind.__name__)
                return is_taken

        return Watched

    patch.setattr(map_task, "STRATEGIES", [watched(kind) for kind in map_task.STRATEGIES])
    return used


@pytest.fixture
def agree(monkeypatch):
    """Small memory makes small blocks, and many flushes, of a small input."""

    def compare(job, memory="256K", shortcut=True, **settings):
        seen, batches, map_splits = Counter(), ArrowShortcut.batches, work.MapWork._map

        def watched_batches(*arguments):
            for batch in batches(*arguments):
                seen["native"] += sum(batch.times)
                yield batch

        def watched_map(self, splits, *arguments):
            seen["retries"] += bool(self.shortcut and splits is self.splits)
            try:
                return map_splits(self, splits, *arguments)
            except Exception:
                traceback.print_exc()  # The engine keeps quiet about why a shortcut gave up.
                raise

        with monkeypatch.context() as patch:
            patch.setattr(map_task, "STRATEGIES", [CallPerRecord])
            for kind in ("block", "record", "entry"):
                patch.setattr(parsing, f"{kind}_parser_of", lambda *arguments: None)
            patch.setattr(BoundField, "values", _one_by_one)
            patch.setattr(selection.Selector, "_find_chains", lambda selector: {})
            patch.setattr(selection.Selector, "_settle_by_hours", lambda *arguments: {})
            for finder in ("batch_method", "capability"):
                patch.setattr(collector, finder, lambda *arguments: None)
            patch.setattr(reduce_task, "capability", lambda *arguments: None)
            reference = _outcome(job, settings)
        with monkeypatch.context() as patch:
            patch.setattr(_LateBlockParser, "bytes_before_loading", 0)
            if shortcut:
                patch.setattr(LocalEngine, "_shortcut", _shortcut)
            patch.setattr(ArrowShortcut, "batches", watched_batches)
            patch.setattr(work.MapWork, "_map", watched_map)
            strategies = _watch_strategies(patch)
            assert _outcome(job, settings | {"memory": memory}) == reference
        return Seen(reference, seen["native"], seen["retries"], strategies)

    return compare
