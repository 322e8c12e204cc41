"""Each map strategy takes the job that it is for, and agrees with the reference."""

import pytest

from mr_predefined import AggregateReduce, CopyMap, Count, FilterMap, PickMap
from mrcore import Job, Mapper, batched, pure
from mrcore.streaming.map_task import STRATEGIES
from mrcore.streaming.parsed_batches import RowBatch
from support import log_line, write


class Upper(Mapper):
    fields = ("word",)

    def process(self, input, output):
        return (input.word.upper(),)


class PureUpper(Upper):
    @pure
    def process(self, input, output):
        return (input.word.upper(),)


class BatchedUpper(Upper):
    @batched
    def upper_all(self, columns):
        return [(word.upper(),) for word in columns["word"]]


COUNT = AggregateReduce(count=Count())
# By the name of a strategy, the settings of a job that it takes.
JOBS = {
    "FoldCounted": {"mapper": PickMap("word"), "reducer": COUNT, "format": "csv"},
    "CopyBlock": {"mapper": CopyMap(2)},
    "CountCells": {"mapper": PickMap("field1"), "reducer": COUNT},
    "CopyColumns": {"mapper": PickMap("field1", "field0")},
    "CallPerBatch": {"mapper": BatchedUpper},
    "CallPerDistinct": {"mapper": PureUpper},
    "CallPerRecord": {"mapper": Upper},
}


@pytest.mark.parametrize("name", [kind.__name__ for kind in STRATEGIES])
def test_a_strategy_takes_its_job(agree, name):
    text = "word\tsize\n" + "tea\t1\nmilk\t2\n" * 50
    is_csv = JOBS[name].get("format") == "csv"
    path = write("input", text.replace("\t", ",") if is_csv else text)
    seen = agree(Job(indir=path, **JOBS[name]), shortcut=name == "FoldCounted")
    assert seen.outcome["output"]
    assert name in seen.strategies


@pytest.mark.parametrize("odd", ["", "junk", "a\tb", 'a\\"b', "\udcff"])
@pytest.mark.parametrize("mapper", [CopyMap(9), FilterMap(*range(9), where="result_size>=3")])
def test_whole_rows_of_a_pattern(agree, monkeypatch, mapper, odd):
    lines = [log_line(f"/{n}", second=n % 60, size=n % 7) for n in range(300)]
    lines[200] = odd + "\n" if odd in ("", "junk") else log_line(f"/{odd}")
    made, start = [], RowBatch.__init__
    monkeypatch.setattr(RowBatch, "__init__", lambda *given: made.append(start(*given)))
    job = Job(mapper=mapper, indir=write("access.log", "".join(lines)), format="apache-combined")
    assert agree(job, max_bad=1).outcome["unparsable"] == (odd == "junk")
    assert made
