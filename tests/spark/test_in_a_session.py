"""Jobs in one running SparkSession, on two executors whose Python has nothing installed."""

import bz2
import gzip
import importlib
import io
import lzma
import os
import sys
import tarfile
import textwrap
from pathlib import Path

import pytest

from mr_conformance import EngineSuite
from mr_predefined import (
    AggregateReduce,
    CopyMap,
    CopyReduce,
    First,
    Last,
    PickMap,
    SessionReduce,
    UniqueCountReduce,
)
from mrcore import Job, MRError, UsageError, open_dataset
from mrcore.reporter import Reporter
from streaming_variables import check_streaming_variables
from support import SAMPLE_LOG, output, rows_of, snapshot, traces_dataset, write

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

NUMBERS = [(f"key{n % 7}", n) for n in range(3000)]
# With this, the numbers make several map tasks.
SMALL = {"engine": "spark", "memory": "32K"}


def cell(source):
    """Run code as a notebook does: in `__main__`, with no file."""
    namespace = {"__name__": "__main__"}
    exec("from mrcore import *\nfrom mr_predefined import *\n" + textwrap.dedent(source), namespace)
    return namespace


class TestConformance(EngineSuite):
    @pytest.fixture
    def settings(self):
        return {"engine": "spark"}


def test_many_tasks_give_the_very_parts_of_the_local_engine(logs):
    mapper, reducer = PickMap("ip", "day", "time"), SessionReduce(60, key_fields=2)
    job = Job(mapper=mapper, reducer=reducer, indir=logs, reducers=3)
    job.run(outdir="here", tz="Asia/Tokyo", where=["status=200"])
    job.run(outdir="there", tz="Asia/Tokyo", where=["status=200"], engine="spark", memory="256K")
    assert snapshot("there") == snapshot("here")
    assert output("there").count(b"\n") > 50


def test_a_map_only_job_keeps_order_and_names_files_and_lines_as_the_user_does():
    lines = SAMPLE_LOG.read_bytes().splitlines(keepends=True)
    write("in/a.log", b"".join([*lines[:900], b"not a log line\n", *lines[900:]]))
    job = Job(mapper=PickMap("file", "ip", "browser"), indir="in", format="apache-combined")
    job.run(outdir="here")
    job.run(outdir="there", engine="spark", memory="256K")
    assert len(list(Path("there").glob("part-*"))) > 2
    assert output("there") == output("here")
    assert output("there/_rejected") == output("here/_rejected")
    assert b"in/a.log\t901\t" in output("there/_rejected")


def test_true_text_in_the_order_of_exact_time():
    ends = AggregateReduce(0, first=First("text", by="time"), last=Last("text", by="time"))
    job = Job(mapper=PickMap("text", "time"), reducer=ends, indir=traces_dataset())
    job.run(outdir="there", engine="spark")
    assert open_dataset("there").to_pandas().values.tolist() == [["y\tC:\\new", "a\r\n\\n"]]


def test_the_standard_library_unpacks_the_input():
    for suffix, codec in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        write(f"in/a.{suffix}", codec.compress(f"{suffix}\n".encode()) * 2)
    with tarfile.open("in/b.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("empty"), io.BytesIO())
        archive.add(write("member", b"tar\n"))
    result = Job(mapper=CopyMap, reducer=UniqueCountReduce, indir="in").run(engine="spark")
    assert rows_of(result) == [("bz2", "2"), ("gz", "2"), ("tar", "1"), ("xz", "2")]


@pytest.mark.parametrize(("parts", "module"), [("zstd", "xopen"), ("parquet", "pyarrow")])
def test_what_executors_cannot_read_is_refused(parts, module):
    Job(mapper=CopyMap(2), indir=write("in", NUMBERS), outdir="packed").run(parts=parts, debug=True)
    with pytest.raises(MRError, match=f"needs {module} to read packed/part-.*--python"):
        Job(mapper=CopyMap(2), indir="packed").run(engine="spark")


def test_executors_without_pyarrow_leave_the_encoding_to_the_client(capsys):
    job = Job(mapper=CopyMap(2), indir=write("in", NUMBERS), outdir="out")
    assert len(job.run(parts="parquet", engine="spark").records) == len(NUMBERS)
    assert "lacks pyarrow" in capsys.readouterr().err


def test_executors_without_s3fs_are_named(bucket, s3):
    s3.pipe(f"{bucket}/in", b"a\n")
    with pytest.raises(MRError, match=r"an executor, must read the input too: s3:// needs more"):
        Job(indir=f"{bucket}/in").run(engine="spark")


def test_a_compiled_package_that_executors_lack_is_named():
    source = """
        import msgspec
        class Encode(Mapper):
            fields = ("key",)
            def process(self, input, output):
                return (msgspec.json.encode(input.key).decode(),)
    """
    with pytest.raises(MRError, match=r"(?s)No module named 'msgspec'.*--python"):
        Job(mapper=cell(source)["Encode"], indir=write("in", NUMBERS)).run(engine="spark")


def test_a_notebooks_classes_travel_with_its_variables_and_modules(monkeypatch):
    source = """
        import attrs, spark_test_helper as helper
        helper.FACTOR = FACTOR
        @attrs.define
        class Scale(Mapper):
            offset: int
            fields = {"key": str, "value": int}
            def process(self, input, output):
                return helper.NAME, input.value * helper.FACTOR + self.offset + STEP
        STEP = 100
    """
    write("in", [("a", 1), ("b", 2)])
    # The same module twice, on the same workers: the second job must not meet the first one's.
    for name, factor in ("first", 2), ("second", 3):
        write(f"{name}/spark_test_helper.py", f"NAME, FACTOR = {name!r}, 0")
        monkeypatch.syspath_prepend(name)
        monkeypatch.delitem(sys.modules, "spark_test_helper", raising=False)
        mapper = cell(source.replace("= FACTOR", f"= {factor}"))["Scale"](10)
        result = Job(mapper=mapper, indir="in").run(engine="spark")
        assert rows_of(result) == [(name, str(110 + factor)), (name, str(110 + 2 * factor))]


KILLING = """
    import os, signal
    from pathlib import Path

    def first_time(name):
        try:
            os.mkdir(Path(HOME, name))
        except FileExistsError:
            return False
        return True

    def executor():
        pid = os.getpid()
        while Path(f"/proc/{pid}/comm").read_text() != "java\\n":
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        return pid

    class Numbers(Mapper):
        fields = {"key": str, "value": int}
        def process(self, input, output):
            if input.value % 1000 == 5:
                raise ValueError("a bad record")
            if input.value == 1500 and first_time("task killed"):
                os.kill(os.getpid(), signal.SIGKILL)
            self.increment("mapped")
            return input
        def end(self):
            with open(Path(HOME, "maps"), "a") as maps:
                print(executor(), file=maps)

    class Sums(Reducer):
        fields = {"key": str, "value": int}
        def reduce(self, key, records):
            self.increment("groups")
            yield key, sum(record.value for record in records)
        def end(self):
            mapped_here = str(executor()) in Path(HOME, "maps").read_text().split()
            if mapped_here and first_time("executor killed"):
                os.kill(executor(), signal.SIGKILL)
                os.kill(os.getpid(), signal.SIGKILL)
"""


def test_killed_tasks_and_executors_change_no_answer_and_no_count(tmp_path):
    code = cell(KILLING.replace("HOME", repr(str(tmp_path))))
    job = Job(mapper=code["Numbers"], reducer=code["Sums"], indir=write("in", NUMBERS), reducers=3)
    there = job.run(outdir="there", max_bad=3, **SMALL)
    assert os.path.isdir("task killed")
    assert os.path.isdir("executor killed")
    good = [(key, n) for key, n in NUMBERS if n % 1000 != 5]
    sums = [(key, str(sum(n for k, n in good if k == key))) for key in sorted(dict(good))]
    assert sorted(rows_of(there)) == sums
    assert there.counters == {"mapped": 2997, "groups": 7}
    assert (there.records_in, there.bad_records) == (3000, 3)
    assert output("there/_rejected").count(b"\n") == 3
    assert sorted(os.listdir("there")) == [
        *("_SUCCESS", "_rejected", "_schema.json"),
        *("part-00000", "part-00001", "part-00002"),
    ]


def test_a_task_that_always_dies_fails_the_job_in_a_few_lines():
    source = """
        import os
        class Die(Mapper):
            fields = ("key",)
            def process(self, input, output):
                os._exit(3)
    """
    with pytest.raises(MRError, match="exited with status 3") as caught:
        Job(mapper=cell(source)["Die"], indir=write("in", NUMBERS), outdir="out").run(
            engine="spark"
        )
    assert str(caught.value).count("\n") < 4
    assert os.listdir() == ["in"]


def test_a_reducers_traceback_names_the_users_file(monkeypatch):
    source = """
        from mrcore import Reducer
        class Failing(Reducer):
            fields = ("key", "value")
            def reduce(self, key, records):
                return key, 1 // 0
    """
    path = write("my jobs/failing_job.py", source).absolute()
    monkeypatch.syspath_prepend(path.parent)
    module = importlib.import_module("failing_job")
    job = Job(mapper=CopyMap(2), reducer=module.Failing, indir=write("in", NUMBERS))
    with pytest.raises(MRError, match=rf'(?s)on the key \'key0\'.*File "{path}", line 5.*1 // 0'):
        job.run(engine="spark")


def test_files_that_executors_do_not_share_are_refused():
    private = Path(os.environ["MR_TEST_PRIVATE"])
    job = Job(mapper=CopyMap(2), reducer=CopyReduce(2), indir=write("in", NUMBERS))
    with pytest.raises(MRError, match=r"cannot read and write .*--shared-dir"):
        job.run(outdir=private / "out", engine="spark")
    with pytest.raises(MRError, match=r"has no .*/private/in, or another file"):
        job.run(indir=write(private / "in", NUMBERS), engine="spark")
    assert len(job.run(outdir=private / "out", shared_dir=".", engine="spark").records) == 3000
    assert os.listdir() == ["in"]


def test_progress_is_reported_and_the_session_is_left_as_it_was(spark, monkeypatch, capsys):
    seen = []
    monkeypatch.setattr(Reporter, "progress", lambda self, *news: seen.append(news))
    spark.sparkContext.setJobGroup("mine", "the notebook's")
    job = Job(mapper=CopyMap, reducer=UniqueCountReduce, indir=write("in", NUMBERS))
    assert len(job.run(properties={"spark.executor.memory": "2g"}, **SMALL).records) == 7
    assert (seen[0], seen[-1]) == (("map", 0), ("reduce", 1))
    assert "spark.executor.memory has no effect on a running" in capsys.readouterr().err
    with pytest.raises(UsageError, match="not on local"):
        job.run(engine="spark", master="local")
    assert spark.sparkContext.getLocalProperty("spark.jobGroup.id") == "mine"
    assert spark.sparkContext.parallelize(range(5), 1).sum() == 10


def test_a_program_gets_streamings_variables():
    check_streaming_variables(engine="spark")
