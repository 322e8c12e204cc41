"""What the submitter does before any Hadoop is involved."""

import os
import re
import shlex
import subprocess
import sys
import zipfile

import pytest

from mr_predefined import UniqueCountReduce
from mrcore import Job, MRError
from mrcore.hadoop import installation, paths
from mrcore.model.declaration import JobSpec, Stage
from mrcore.reporter import Reporter
from mrcore.run.launch import prepare
from mrcore.run.settings import Settings
from mrcore.shipping import jobfile
from mrcore.shipping.bundle import Bundle
from support import EXAMPLES, mr, write

MAPPER = """
from mrcore import Mapper
class Copy(Mapper):
    def process(self, input, output):
        return input
"""


@pytest.fixture
def _no_hadoop(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("HADOOP"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.setattr(installation, "_USUAL_HOMES", ())


@pytest.mark.usefixtures("_no_hadoop")
def test_a_dry_run_needs_no_hadoop_and_quotes_what_it_prints():
    hostile = "my logs; $(reboot)"
    options = ("--engine", "hadoop", "--dry-run", "--reducers", 3, "-D", "a=b c")
    printed = mr("run", EXAMPLES / "top_file.py", "-i", hostile, *options, "--python", "/my py")
    words = shlex.split(printed.stdout)
    assert {hostile, "a=b c", '"/my py" -I -X utf8 mr-bundle reduce 2'} <= set(words)
    assert [word for word in words if "job.reduces" in word] == [
        "mapreduce.job.reduces=3",
        "mapreduce.job.reduces=1",
    ]


@pytest.mark.usefixtures("_no_hadoop")
def test_what_is_missing_is_named():
    assert "streaming jar  missing" in mr("doctor").stdout
    assert "no `hadoop` command" in mr("doctor", "--engine", "hadoop", status=1).stderr


@pytest.mark.parametrize(
    "name",
    [
        "mapred.reduce.tasks",
        "stream.map.output",
        "mapreduce.map.output.key.field.separator",
        "map.output.key.field.separator",
        "num.key.fields.for.partition",
        "mapreduce.map.failures.maxpercent",
        "mapreduce.job.output.group.comparator.class",
    ],
)
def test_a_property_that_would_change_the_result_is_refused(name):
    arguments = (EXAMPLES / "ip.py", "--engine", "hadoop", "--dry-run", "-D", f"{name}=2")
    assert f"leave out {name}" in mr("run", *arguments, status=2).stderr


@pytest.mark.usefixtures("_no_hadoop")
@pytest.mark.parametrize(
    ("variable", "home", "jar"),
    [
        ("HADOOP_HOME", "apache", "apache/share/hadoop/tools/lib/hadoop-streaming-3.4.2.jar"),
        ("HADOOP_HOME", "lib/hadoop", "lib/hadoop-mapreduce/hadoop-streaming.jar"),
        ("HADOOP_STREAMING_HOME", "jars", "jars/hadoop-0.19.1-streaming.jar"),
    ],
)
def test_finding_the_jar(variable, home, jar, monkeypatch):
    os.makedirs(home)
    write(jar.replace(".jar", "-sources.jar"), "")
    monkeypatch.setenv(variable, os.path.abspath(home))
    assert installation.find_streaming_jar(None) is None
    write(jar, "")
    assert installation.find_streaming_jar(None) == os.path.abspath(jar)


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("/a/*.gz", "/a/b.gz", True),
        ("/a/*.gz", "/a/b/c.gz", False),
        ("/a/{b,c}", "/a/c/d", True),
        ("/a,b/[0-9]?", "/a,b/1x", True),
        ("/a", "/ab", False),
        (paths.literal("/a[1]{*}"), "/a[1]{*}", True),
    ],
)
def test_globs(glob, path, matches):
    assert bool(paths.glob_pattern(glob).fullmatch(path)) == matches


@pytest.fixture
def bundle_of(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", sys.path[:])

    def pack(source, include=(), archive=None):
        module = jobfile.load(f"job_{tmp_path.name}", str(write("jobs/job.py", source + MAPPER)))
        job = JobSpec((Stage(module.Copy),), indir=write("in", [("a",)]))
        run = prepare(job, Settings.checked(), Reporter(), print, None)[0]
        Bundle(run, include, has_environment=bool(archive)).write("bundle.zip")
        with zipfile.ZipFile("bundle.zip") as bundle:
            return {name.split("/")[1] for name in bundle.namelist() if name.startswith("lib/")}

    return pack


def test_a_bundle_has_what_the_job_imports_in_any_way_and_no_more(bundle_of):
    for name in ("eager_sibling", "lazy_sibling", "dynamic_sibling", "unrelated"):
        write(f"jobs/{name}.py", "")
    source = "import eager_sibling\n__import__('dynamic_sibling')\ndef f(): import lazy_sibling"
    packed = bundle_of(source, include=["packaging"])
    assert {"eager_sibling.py", "lazy_sibling.py", "dynamic_sibling.py", "packaging"} <= packed
    assert not {"unrelated.py", "click", "rich", "xopen", "mr_importers"} & packed


def test_compiled_code_is_refused_unless_an_environment_travels(bundle_of):
    write("jobs/fast/__init__.py", "")
    write("jobs/fast/_core.so", "")
    source = "def later():\n    import fast"
    with pytest.raises(MRError, match=r"fast has compiled code.*--archive"):
        bundle_of(source)
    assert "fast" not in bundle_of(source, archive="env.tar.gz")


def test_a_job_that_reads_a_local_file_as_it_loads_is_refused(bundle_of):
    write("table.txt", "")
    with pytest.raises(MRError, match=r"(?s)jobs/job.py\", line 1.*table.txt.*job's `files`"):
        bundle_of("open('table.txt').close()")


def test_the_task_code_imports_nothing_that_cannot_travel():
    script = "import sys, mrcore.hadoop.node, mr_predefined; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "mrcore.streaming.map_task" in loaded
    assert not {"click", "rich", "xopen", "packaging"} & set(loaded.split())


@pytest.mark.usefixtures("_no_hadoop")
def test_a_plain_argument_is_a_path_of_hadoops_though_it_is_not_here():
    printed = mr("summarize", "only-there", "Count()", "--engine", "hadoop", "--dry-run").stdout
    assert "-input only-there" in printed


@pytest.mark.usefixtures("_no_hadoop")
def test_a_dry_run_gives_each_stage_its_own_reducers(capsys):
    stages = [Stage(None, UniqueCountReduce, reducers=5), Stage(None, UniqueCountReduce)]
    Job(stages=stages, indir="in").run(engine="hadoop", dry_run=True, reducers=2)
    assert re.findall(r"job.reduces=(\d+)", capsys.readouterr().out) == ["5", "2"]
