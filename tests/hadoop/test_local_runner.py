"""The wide part of the matrix: Hadoop against the local engine, through the real streaming jar."""

import bz2
import gzip
import json
import lzma
import os
import random
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

import models
import mr_predefined as p
from cluster.shell import cases
from cluster_components import LineOfKey, MapTasks, Untyped, WholeFile
from mrcore import Input, Job, MRError, Stage, open_dataset
from mrcore.hadoop import fs_commands
from mrcore.hadoop.store import HadoopStore
from mrcore.seams import Engine
from streaming_variables import check_streaming_variables
from support import ROOT, SAMPLE_LOG, log_line, mr, output, rows_of, snapshot, traces_dataset, write

pytestmark = [pytest.mark.hadoop, pytest.mark.usefixtures("local_runner")]

REDUCERS = {name: (width, reducer) for name, (width, reducer, _) in models.CASES.items()}
for alike in ("copy-some", "min", "min-overall", "unique-key"):
    del REDUCERS[alike]
REDUCERS |= {
    "min": (2, p.MinReduce(2)),
    "sample": (1, p.SampleReduce(9, seed=1)),
    "sessions": (2, p.SessionReduce(1)),
    "aggregates": (
        4,
        p.AggregateReduce(
            2,
            mean=p.Mean("field2"),
            last=p.Last("field3", by="field2"),
            distinct=p.Distinct("field3", approx=True),
            median=p.Quantile("field2", 0.5),
            top=p.Top("field3", 2),
            sample=p.Sample("field3", 2),
        ),
    ),
}


@pytest.fixture
def awkward():
    rows = models.random_rows(random.Random(4), 300)
    text = write("in put/plain", [*rows[:100], ("cr\rinside", 1, 2, "")]).read_bytes()
    write("in put/a,b {c}[1] é", b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")[:-4])
    write("in put/deeper/more.gz", gzip.compress(write("scratch", rows[100:]).read_bytes()))
    write("in put/empty.gz", b"")
    write("in put/_hidden", "not input")
    return "in put"


def on_both(job, bare_python, **settings):
    local = job.run(outdir="local", **settings)
    remote = job.run(outdir="out put", engine="hadoop", python=str(bare_python), **settings)
    for total in ("counters", "notes", "records_in", "records_out", "unparsable_lines"):
        assert getattr(remote, total) == getattr(local, total)
    ours, theirs = (json.loads(Path(d, "_schema.json").read_text()) for d in ("local", "out put"))
    if job.reducers > 1 or (job.stages and not job.stages[-1].reducer):
        # The engines divide such records among parts in their own ways.
        for schema in (ours, theirs):
            schema["parts"] = sum(part["records"] for part in schema["parts"])
    assert theirs == ours
    assert not list(Path().glob(".*mr-*"))
    return output("local"), output("out put")


@pytest.mark.parametrize("name", cases(REDUCERS, in_ci=["copy", "max-sum", "aggregates"]))
def test_every_reducer_writes_the_same_bytes(name, awkward, bare_python):
    width, reducer = REDUCERS[name]
    local, remote = on_both(
        Job(mapper=p.CopyMap(width), reducer=reducer, indir=awkward), bare_python
    )
    assert remote == local != b""


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("stages", "reducers"),
    [
        ([Stage(p.CopyMap(1))], 1),
        ([Stage(p.PickMap(3, 0), p.UniqueIndexedCountReduce)], 3),
        ([Stage(p.PickMap(3)), Stage(None, p.UniqueCountReduce)], 2),
    ],
)
def test_map_only_and_several_reducers_write_the_same_lines(stages, reducers, awkward, bare_python):
    local, remote = on_both(Job(stages=stages, indir=awkward, reducers=reducers), bare_python)
    assert sorted(remote.split(b"\n")) == sorted(local.split(b"\n"))


@pytest.mark.parametrize("content", [b"", b"\n"])
def test_empty_input(content, bare_python):
    job = Job(mapper=p.CopyMap(2), reducer=p.SumReduce(1, 1), indir=write("in/file", content))
    assert on_both(job, bare_python) == (b"", b"")
    assert Path("out put/_SUCCESS").exists()


def test_the_order_of_the_input_as_whole_lines(bare_python):
    paths = [str(write("z", [("c",), ("a",)])), str(write("a", [("d",), ("b",)]))]
    job = Job(mapper=p.PickMap("_position", 0), reducer=LineOfKey, indir=paths)
    expected = b"".join(b"%c\t\\t\r\t\n" % letter for letter in b"cadb")
    assert on_both(job, bare_python) == (expected, expected)


def test_true_text_in_the_order_of_exact_time(bare_python):
    ends = p.AggregateReduce(0, first=p.First("text", by="time"), last=p.Last("text", by="time"))
    job = Job(mapper=p.PickMap("text", "time"), reducer=ends, indir=traces_dataset())
    local, remote = on_both(job, bare_python)
    assert remote == local
    assert open_dataset("out put").to_pandas().values.tolist() == [["y\tC:\\new", "a\r\n\\n"]]


def test_every_format_in_one_job(bare_python):
    line = log_line("/a")
    samples = {
        "apache-combined": (line + "junk\n" + line, "path"),
        "apache-common": (line.partition(' "-"')[0], "day"),
        "apache-vhost-combined": (f"www.example.com:80 {line}", "vhost"),
        'apache("%h %>s")': ("192.0.2.1 404", "status"),
        "nginx": (bz2.compress(line.encode()), "time"),
        "w3c": ("#Fields: c-ip sc-status\n::1 200\n#Fields: sc-status c-ip\n500 ::2\n", "ip"),
        "aws-alb": ((ROOT / "tests/importers/data/alb.log").read_bytes(), "status"),
        "syslog": ("Mar  3 10:15:30 web1 cron[7]: done", "message"),
        "jsonl": ('{"a": {"b": "x\\ty"}}', "a.b"),
        'csv(delimiter=";", encoding="cp1252")': (
            b'n;caf\xe9\r\n1;"two\r\nl\xefnes"\r\n',
            "café",
        ),
        "tsv": ("a\tb\n" + "1\t2\n" * 400, "b"),
        'regex("(?P<word>[a-z]+)")': ("word", "word"),
    }
    inputs = [
        Input(write(f"in/{n}{'.bz2' * (format == 'nginx')}", content), format, p.PickMap(field))
        for n, (format, (content, field)) in enumerate(samples.items())
    ]
    # Splits this small would part the tsv file from its header, were it not kept whole.
    small = {"mapreduce.job.maps": 12}
    job = Job(indir=inputs, reducer=p.UniqueCountReduce, hadoop_options=small)
    local, remote = on_both(job, bare_python)
    assert remote == local
    assert b"2\t400\n" in remote
    assert output("out put/_rejected").split(b"\t")[2::2] == [b"0+2", b"junk\n"]


def test_many_files_and_a_file_read_by_two_inputs(bare_python):
    for n in range(52):
        write(f"in/{n}, x", [(n, n + 1)])
    inputs = [Input("in", mapper=p.PickMap(1, 0)), Input("in/*", mapper=p.CopyMap(2))]
    local, remote = on_both(Job(indir=inputs, reducer=p.JoinReduce), bare_python)
    assert remote == local
    assert remote.count(b"\n") == 51


def test_max_bad_is_for_the_whole_job_and_rejects_of_all_stages_are_kept(bare_python):
    write("in/one", [("a", 1), ("short",)])
    write("in/two", [("b", "word"), ("short",)])
    job = Job(stages=[Stage(p.CopyMap(2)), Stage(None, p.UniqueSumReduce)], indir="in")
    assert on_both(job, bare_python, max_bad=3) == (b"a\t1\n", b"a\t1\n")
    assert [line[:2] for line in output("out put/_rejected").splitlines()] == [
        b"1\t",
        b"1\t",
        b"2\t",
    ]
    before = snapshot("out put")
    with pytest.raises(MRError, match="More than 1 records were bad"):
        job.run(outdir="out put", engine="hadoop", python=str(bare_python), max_bad=1)
    assert snapshot("out put") == before


def test_guards(on_hadoop):
    write("data/in", [("a",)])
    write("mine/notes.txt", "")
    os.symlink("data", "link")
    command = ("run", "--map", "CopyMap", "-i", "data/in", *on_hadoop, "-o")
    assert "holds an input" in mr(*command, "link", "--force", status=1).stderr
    assert "notes.txt" in mr(*command, "mine", status=1).stderr
    assert "cannot safely write" in mr(*command, "o[1]", status=2).stderr
    assert "there is no input" in mr(*command, "out", "-i", "absent", status=1).stderr
    assert sorted(os.listdir()) == ["data", "link", "mine"]


def test_the_next_command_undoes_a_swap_that_was_cut_short():
    Job(indir=write("in", [("old",)]), outdir=".out.mr-0-1-0/out").run()
    write(".out.mr-0-1-0/_new/out/part-00000", [("new",)])
    assert mr("show", "out", "--engine", "hadoop", "--as", "tsv").stdout == "old\n"


def test_tasks_open_what_hadoop_cannot_feed_beside_what_it_can(bare_python):
    write("member/log", b"archived\n")
    shutil.make_archive("in/logs", "zip", "member")
    os.rename(shutil.make_archive("logs", "gztar", "member"), "in/logs.gz")
    write("in/log.gz.1", gzip.compress(b"misnamed\n"))
    write("in/log.xz", lzma.compress(b"xz\n"))
    write("in/plain.gz", b"not packed\n")
    write("in/plain", b"fed\n")
    inputs = [
        "in",
        Input(write("_named", b"hidden\n")),
        Input(write("wide", "word\nlarge\n".encode("utf-16")), 'csv(encoding="utf-16")'),
        Input(write("binary", b"\0\r\n\xff"), WholeFile()),
    ]
    job = Job(mapper=p.PickMap(0), reducer=p.UniqueCountReduce, indir=inputs)
    local, remote = on_both(job, bare_python)
    assert remote == local
    assert remote.decode().split("\t1\n") == [
        "000d0aff", "archived\t2\nfed", "hidden", "large", "misnamed", "not packed", "xz", ""
    ]  # fmt: skip


def test_a_lookup_table_does_not_keep_a_log_from_being_split(bare_python):
    write("log", [("key", n) for n in range(3000)])
    inputs = [Input("log", mapper=MapTasks), Input(write("table", "a,b\n1,2\n"), "csv", MapTasks)]
    # The local job runner ignores mapreduce.job.maps.
    job = Job(indir=inputs, hadoop_options={"fs.local.block.size": 10_000})
    result = job.run(engine="hadoop", python=str(bare_python))
    assert result.records_in == 3001
    assert result.counters["tasks"] > 2


def test_a_missing_python_is_named():
    done = mr("doctor", "--engine", "hadoop", "--python", "no-such-python", status=1)
    assert "Name theirs with --python" in done.stderr


def test_a_packed_environment_brings_compiled_code():
    import isal

    launcher = f'#!/bin/sh\nexec {sys.executable} "$@"\n'
    write("env/bin/python", launcher).chmod(0o755)
    with tarfile.open("my env.tar.gz", "w:gz") as archive:
        archive.add("env/bin", "bin")
    job = """
        import isal.isal_zlib
        from mrcore import Job, Mapper
        class Version(Mapper):
            def process(self, input, output):
                return (isal.__version__,)
        class Main(Job):
            mapper = Version
        """
    command = ("run", write("job.py", job), "-i", write("in", [("a",)]), "--engine", "hadoop")
    assert "--archive" in mr(*command, status=1).stderr
    assert mr(*command, "--archive", "my env.tar.gz").stdout == f"{isal.__version__}\n"


def test_a_result_with_no_output_directory(bare_python):
    job = Job(reducer=p.UniqueCountReduce, indir=write("in", [("a",), ("a",)]))
    assert rows_of(job.run(engine="hadoop", python=str(bare_python))) == [("a", "2")]


def test_a_sites_settings_do_not_change_the_result(monkeypatch, on_hadoop):
    site = {
        "mapreduce.map.output.key.field.separator": ",",
        "num.key.fields.for.partition": 2,
        "stream.map.input.ignoreKey": "false",
        "stream.stderr.reporter.prefix": "other:",
    }
    shutil.copytree(os.environ["HADOOP_CONF_DIR"], "conf")
    entries = (f"<property><name>{n}</name><value>{v}</value></property>" for n, v in site.items())
    text = Path("conf/mapred-site.xml").read_text()
    write("conf/mapred-site.xml", text.replace("</conf", f"{''.join(entries)}</conf"))
    monkeypatch.setenv("HADOOP_CONF_DIR", os.path.abspath("conf"))
    write("in", [("key", n) for n in range(30)])
    job = ("run", "--map", "CopyMap(2)", "--reduce", "UniqueFirstReduce(1)", "-i", "in")
    done = mr(*job, "--reducers", 3, *on_hadoop)
    assert done.stdout == mr(*job).stdout
    assert "30 records in, 1 out" in done.stderr


def test_a_working_directory_that_a_uri_would_escape(monkeypatch, on_hadoop):
    write("my dir é%41/in", [("a",)])
    monkeypatch.chdir("my dir é%41")
    mr("run", "--map", "CopyMap", "-i", "in", "-o", "out", *on_hadoop)
    assert output("out") == b"a\n"
    assert os.listdir("..") == ["my dir é%41"]


def test_gzip_parts_in_partitions_are_read_and_nodes_are_asked_for_other_codecs(on_hadoop):
    load = ("import", "apache-combined", SAMPLE_LOG, "--partition-by", "day", "--parts")
    mr(*load, "gzip", "-o", "gzip")
    question = ("summarize", "gzip", "--by", "day", "--since")
    for since in ("2024-03-02 12:00", "2030-01-01"):
        assert mr(*question, since, *on_hadoop).stdout == mr(*question, since).stdout
    mr(*load, "zstd", "-o", "zstd")
    assert "needs xopen to read" in mr("summarize", "zstd", *on_hadoop, status=1).stderr


def test_nodes_without_pyarrow_leave_the_encoding_to_the_client(on_hadoop):
    job = ("run", "--map", "CopyMap", "-i", write("in", [("a",)]), "-o", "out")
    assert "lacks pyarrow" in mr(*job, "--parts", "parquet", *on_hadoop).stderr
    assert list(map(tuple, open_dataset("out"))) == [("a",)]


def test_tasks_read_other_tools_tables_and_settle_the_types_of_their_own(monkeypatch):
    import pyarrow.orc
    import pyarrow.parquet

    monkeypatch.setattr(Engine, "rewrite", None)  # The client's way.
    pyarrow.parquet.write_table(pyarrow.table({"k": ["a"], "v": ["1"]}), "table.parquet")
    pyarrow.orc.write_table(pyarrow.table({"k": ["b"], "v": ["word"]}), "table.orc")
    job = Job(mapper=Untyped, indir=["table.parquet", "table.orc"], outdir="out")
    job.run(engine="hadoop", python=sys.executable, parts="parquet", partition_by="k")
    assert list(map(tuple, open_dataset("out"))) == [("a", "1"), ("b", "word")]
    assert [str(path.parent) for path in sorted(Path("out").rglob("part-*"))] == [
        "out/k=a",
        "out/k=b",
    ]
    assert pyarrow.parquet.read_table("out")["v"].to_pylist() == ["1", "word"]


def test_a_plain_output_keeps_true_text(bare_python):
    write("in.csv", 'path\nC:\\new\n"two\nlines"\n')
    job = Job(mapper=p.CopyMap, reducer=p.CopyReduce, indir=Input("in.csv", "csv"))
    local, remote = on_both(job, bare_python)
    assert remote == local == b"C:\\\\new\ntwo\\nlines\n"


def test_a_program_gets_streamings_variables(bare_python):
    check_streaming_variables(engine="hadoop", python=bare_python)


def test_the_store_shares_one_jvm_and_works_without_a_java_compiler(monkeypatch):
    def read():
        store = HadoopStore({})
        return [stream.read() for stream in store.open_each(store.find("in"))]

    write("in", b"\0\xff\n")
    with monkeypatch.context() as patch:
        patch.setattr(fs_commands.FsCommands, "_run_alone", None)
        assert read() == [b"\0\xff\n"]
    monkeypatch.setattr(fs_commands, "server_jar", lambda: None)
    assert read() == [b"\0\xff\n"]
