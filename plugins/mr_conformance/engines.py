"""Tests that an engine gives the answers of a plain model, and output that is all or nothing."""

import gzip
import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from mr_conformance.components import Falling, Labelled, Pairs
from mr_predefined import (
    CopyMap,
    CopyReduce,
    JoinReduce,
    MaxUniqueSumReduce,
    PickMap,
    UniqueSumReduce,
)
from mrcore import Input, Job, MRError, Result, Stage, encode, open_dataset

Rows = list[tuple[str, ...]]

# Keys that sort or hash in surprising ways, one of them not UTF-8.
_KEYS = ["a", "a\x01", "a b", "", "B", "é", "\udcff", "\ufeffa", "10", "9"]
_CHANCE = random.Random(1)
PAIRS: Rows = [(_CHANCE.choice(_KEYS), str(_CHANCE.randrange(-5, 20))) for _ in range(400)]
# Files start with these, where a BOM would not be data.
PAIRS[0] = PAIRS[9] = PAIRS[250] = ("a", "0")


def lines_of(rows: Rows) -> bytes:
    return b"".join(encode("\t".join(row)) + b"\n" for row in rows)


def rows_of(result: Result) -> Rows:
    return [tuple(record) for record in result.records]


def in_line_order(rows: Rows) -> Rows:
    return sorted(rows, key=lambda row: encode("\t".join(row)))


def sums_of(rows: Rows) -> Rows:
    sums: Counter[str] = Counter()
    for key, value in rows:
        sums[key] += int(value)
    return in_line_order([(key, str(total)) for key, total in sums.items()])


class EngineSuite:
    """Define the fixture `settings`: those of `Job.run` that choose the engine.

    The engine must be able to read and write this machine's temporary directory.
    """

    @pytest.fixture
    def settings(self) -> dict[str, Any]:
        raise NotImplementedError

    @pytest.fixture
    def pairs(self, tmp_path: Path) -> Path:
        """Write the pairs as a plain file, a compressed one and an empty one."""
        directory = tmp_path / "the input"
        directory.mkdir()
        (directory / "one").write_bytes(lines_of(PAIRS[:250]))
        (directory / "two.gz").write_bytes(gzip.compress(lines_of(PAIRS[250:])))
        (directory / "three").touch()
        return directory

    def test_one_reducer_gives_the_lines_in_byte_order(self, pairs: Path, settings: Any) -> None:
        result = Job(mapper=Pairs, reducer=CopyReduce(2), indir=pairs).run(**settings)
        assert rows_of(result) == in_line_order(PAIRS)
        assert (result.records_in, result.records_out) == (len(PAIRS), len(PAIRS))
        assert result.counters == {"seen, in all": len(PAIRS)}

    def test_several_reducers_keep_each_key_whole_and_in_order(
        self, pairs: Path, tmp_path: Path, settings: Any
    ) -> None:
        job = Job(mapper=Pairs, reducer=Falling, indir=pairs, outdir=tmp_path / "out", reducers=3)
        result, values = job.run(**settings), defaultdict(list)
        for key, value in PAIRS:
            values[key].append(value)
        falling = [(key, " ".join(sorted(found, key=int)[::-1])) for key, found in values.items()]
        assert sorted(rows_of(result)) == sorted(falling)
        assert result.counters["groups"] == len(values)
        assert len(list((tmp_path / "out").glob("part-*"))) == 3

    def test_a_map_only_output_is_a_dataset_that_the_next_job_reads(
        self, pairs: Path, tmp_path: Path, settings: Any
    ) -> None:
        label = tmp_path / "label.txt"
        label.write_text("é:", encoding="utf-8")
        Job(mapper=Labelled, indir=pairs, outdir=tmp_path / "out", files=[label]).run(**settings)
        labelled: Rows = [(f"é:{key}", value) for key, value in PAIRS]
        assert sorted(map(tuple, open_dataset(tmp_path / "out"))) == sorted(labelled)
        job = Job(mapper=PickMap("key", "value"), reducer=UniqueSumReduce, indir=tmp_path / "out")
        assert rows_of(job.run(**settings)) == sums_of(labelled)

    def test_stages_combine_and_are_kept(self, pairs: Path, tmp_path: Path, settings: Any) -> None:
        job = Job(mapper=Pairs, reducer=MaxUniqueSumReduce(3), indir=pairs, reducers=2)
        result = job.run(outdir=tmp_path / "out", keep_stages=True, **settings)
        assert rows_of(result) == sorted(sums_of(PAIRS), key=lambda row: -int(row[1]))[:3]
        kept = open_dataset(tmp_path / "out/_stages/1")
        assert (kept.fields, sorted(map(tuple, kept))) == (("key", "value"), sorted(sums_of(PAIRS)))

    def test_a_join_of_a_raw_log_with_a_condition_and_a_derived_field(
        self, tmp_path: Path, settings: Any
    ) -> None:
        line = '{} - - [03/Mar/2024:23:30:00 +0000] "GET /a HTTP/1.1" 200 1 "-" "-"\n'
        log = tmp_path / "log"
        log.write_text("".join(map(line.format, ["::1", "::2", "::3"])))
        table = tmp_path / "table"
        table.write_text("ip,plan\n::1,free\n::2,team\n")
        inputs = [Input(log, "nginx", PickMap("ip", "day")), Input(table, "csv")]
        job = Job(indir=inputs, reducer=JoinReduce)
        result = job.run(tz="Asia/Tokyo", where=["ip!=::1"], **settings)
        assert rows_of(result) == [("::2", "2024-03-04", "team")]

    def test_output_is_partitioned_and_encoded(
        self, pairs: Path, tmp_path: Path, settings: Any
    ) -> None:
        job = Job(mapper=Pairs, indir=pairs, outdir=tmp_path / "out")
        assert sorted(rows_of(job.run(parts="gzip", partition_by="key", **settings))) == sorted(
            PAIRS
        )
        assert list((tmp_path / "out").glob("key=B/part-*.gz"))

    def test_bad_records_are_limited_for_the_whole_job_and_kept(
        self, pairs: Path, tmp_path: Path, settings: Any
    ) -> None:
        (pairs / "bad-1").write_bytes(b"fail\t1\n")
        (pairs / "bad-2").write_bytes(b"k\tword\n")
        job = Job(stages=[Stage(Pairs, UniqueSumReduce)], indir=pairs, outdir=tmp_path / "out")
        result = job.run(max_bad=2, **settings)
        assert (rows_of(result), result.bad_records) == (sums_of(PAIRS), 2)
        kept = b"".join(path.read_bytes() for path in (tmp_path / "out/_rejected").glob("part-*"))
        assert sorted(line.split(b"\t", 4)[4] for line in kept.splitlines()) == [
            b"fail\t1",
            b"k\tword",
        ]
        with pytest.raises(MRError, match="More than 1 records were bad"):
            job.run(max_bad=1, **settings)

    def test_a_failure_shows_the_users_traceback_and_leaves_the_output_whole(
        self, pairs: Path, tmp_path: Path, settings: Any
    ) -> None:
        Job(mapper=CopyMap(2), indir=pairs, outdir=tmp_path / "out").run()
        (pairs / "bad").write_bytes(b"fail\t1\n")
        before = sorted(tmp_path.rglob("*"))
        with pytest.raises(
            MRError, match=r"(?s)bad, line 1.*record: fail\\t1.*in process.*on purpose"
        ):
            Job(mapper=Pairs, indir=pairs, outdir=tmp_path / "out").run(**settings)
        assert sorted(tmp_path.rglob("*")) == before
        assert sorted(map(tuple, open_dataset(tmp_path / "out"))) == sorted(PAIRS)

    def test_empty_input_gives_an_empty_dataset(self, tmp_path: Path, settings: Any) -> None:
        (tmp_path / "empty").touch()
        job = Job(mapper=Pairs, reducer=UniqueSumReduce, indir=tmp_path / "empty")
        assert job.run(outdir=tmp_path / "out", **settings).records == []
        assert open_dataset(tmp_path / "out").fields == ("key", "value")
