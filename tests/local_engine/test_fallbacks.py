"""A fast path that fails is counted, and changes no answer."""

import json
from pathlib import Path

from mr_local.engine import LocalEngine
from mr_predefined import CopyMap, UniqueCountReduce
from mrcore.seams import Shortcut
from support import rows_of, run


class Plain(Shortcut):
    name = "plain"

    def fits(self):
        return True

    def batches(self, layout, wanted, task):
        for split in self.splits:
            yield from split.batches(layout, wanted, task)


class Failing(Plain):
    name = "failing"

    def batches(self, layout, wanted, task):
        yield from super().batches(layout, wanted, task)
        raise ValueError("too late")


def counted(shortcut, monkeypatch):
    monkeypatch.setattr(LocalEngine, "_shortcut", lambda *arguments: shortcut)
    result = run(CopyMap, UniqueCountReduce, [("a",), ("a",)], stats="stats.json")
    assert (rows_of(result), result.records_in) == ([("a", "2")], 2)
    stats = json.loads(Path("stats.json").read_text())
    return stats.get("fast_paths", {}).get(shortcut.name), stats.get("fallbacks", {})


def test_uses_and_fallbacks_are_in_the_stats(monkeypatch):
    assert counted(Plain, monkeypatch) == (1, {})
    assert counted(Failing, monkeypatch) == (None, {"failing": 1})
