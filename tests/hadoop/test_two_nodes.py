"""Hadoop and Spark on two nodes that see neither the client's files nor each other's."""

import importlib.util
import json
import os
import re
import resource
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from cluster.shell import fs
from support import MR, ROOT, SAMPLE_LOG, mr, wait_for, write

pytestmark = [
    pytest.mark.two_nodes,
    pytest.mark.skipif(
        os.environ.get("MR_TEST_CLUSTER") != "two-nodes", reason="needs: tox -e two-nodes"
    ),
]

# Spark's client has to write an archive of nearly this size. A day's records are larger.
LARGEST_FILE = 4 << 20
LAYOUT = ("--parts", "parquet", "--partition-by", "day")
NODES = ("node1", "node2")

JOB = """
import os, time
from mr_predefined import UniqueSumReduce
from mrcore import Job, Mapper, Reducer, Stage

class Hits(Mapper):
    fields = ("day", "ip", "status")
    emits = ("visitor", "hits")

    def begin(self):
        self.increment(f"sees the client's files: {os.path.exists(CLIENT)}")

    def process(self, input, output):
        return f"{input.day} {input.status} {input.ip}", 1

class Sums(Reducer):
    fields = {"visitor": str, "hits": int}
    emits = ("group", "hits")

    def begin(self):
        while os.path.exists(f"{OWN}/trap"):
            open(f"{OWN}/caught", "w").close()
            time.sleep(0.2)

    def reduce(self, key, records):
        yield key.rpartition(" ")[0], sum(record.hits for record in records)

class Main(Job):
    stages = [Stage(Hits, Sums, reducers=2), Stage(None, UniqueSumReduce, reducers=1)]
"""


@pytest.fixture(params=["hadoop", "spark"])
def engine(request):
    options = ["--engine", request.param, "--python", sys.executable]
    if request.param == "hadoop":
        return options
    jars = Path(importlib.util.find_spec("pyspark").origin).with_name("jars")
    # YARN counts the address space that a JVM reserves for classes.
    java = "-XX:CompressedClassSpaceSize=128m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    properties = {
        "yarn.jars": f"local:{jars}/*",
        "executor.instances": 2,
        "executor.memory": "512m",
        "executor.memoryOverhead": "1g",
        "driver.extraJavaOptions": java,
        "executor.extraJavaOptions": java,
        "yarn.am.extraJavaOptions": java,
        "shuffle.io.retryWait": "1s",
        "ui.enabled": "false",
    }
    return [*options, "--master", "yarn", *(f"-Dspark.{k}={v}" for k, v in properties.items())]


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """The logs, which are also on HDFS, and their local import."""
    home = tmp_path_factory.mktemp("raw")
    lines = SAMPLE_LOG.read_bytes()
    one_day = re.sub(rb"\[\d\d/", b"[09/", lines)
    write(home / "logs/a.log", one_day * (5 * LARGEST_FILE // 4 // len(lines) + 1))
    write(home / "logs/b.log", lines + b"not a request\n")
    fs("-put", home / "logs", "/data/raw")
    load(home / "logs", home / "table")
    return home


def load(logs, table, *options):
    return mr("import", "apache-combined", logs, "-o", table, *LAYOUT, *options)


def start(*arguments):
    """Start `mr` so that it, and the JVMs that it starts, can write only small files."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))

    command = [*MR, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=limit)


def finish(process):
    _, said = process.communicate()
    assert process.returncode == 0, said
    assert "this machine" not in said
    return said


def job_file():
    own = Path(os.environ["HADOOP_HOME"], "tmp")
    return write("job.py", f"CLIENT, OWN = {os.getcwd()!r}, {str(own)!r}\n{JOB}")


def records(dataset):
    return sorted(mr("show", dataset, "--as", "tsv").stdout.splitlines())


def check_answer(result, said, raw):
    mr("run", job_file(), "-i", raw / "table", "-o", "local")
    assert records(result) == records("local") != []
    assert "sees the client's files: False" in said
    assert "sees the client's files: True" not in said


def test_an_import_and_a_job_of_two_stages(engine, raw):
    home = f"hdfs:///data/{uuid.uuid4()}"
    logs = ("apache-combined", "hdfs:///data/raw")
    finish(start("import", *logs, "-o", f"{home}/table", *LAYOUT, *engine))
    fs("-get", f"{home}/table", "table")
    assert records("table") == records(raw / "table")
    listed = json.loads(Path("table/_schema.json").read_text())["parts"]
    assert {Path("table", part["name"]) for part in listed} == set(Path("table").glob("day=*/*"))
    # The tasks' fingerprints tell a later import that it has these logs.
    assert re.search(r"^0 records in", load(raw / "logs", "table", "--append").stderr, re.MULTILINE)

    said = finish(start("run", job_file(), "-i", f"{home}/table", "-o", f"{home}/sums", *engine))
    check_answer(f"{home}/sums", said, raw)
    assert len(fs("-ls", "-C", home).split()) == 2


@pytest.mark.thorough
def test_a_node_is_killed_in_the_middle_of_a_job(engine, raw):
    home = f"hdfs:///data/{uuid.uuid4()}"
    fs("-mkdir", home)
    fs("-put", raw / "table", f"{home}/table")
    nodes = [Path(os.environ["HADOOP_HOME"], "nodes", name) for name in NODES]
    for node in nodes:
        (node / "tmp/caught").unlink(missing_ok=True)
        (node / "tmp/trap").touch()

    def caught():
        return [node for node in nodes if (node / "tmp/caught").exists()]

    output = ("-o", f"{home}/sums", "--partition-by", "group", "--replace-partitions")
    with start("run", job_file(), "-i", f"{home}/table", *output, *engine) as run:
        try:
            # A reducer has begun, so the node takes finished maps' output with it.
            wait_for(lambda: caught() or run.poll() is not None, 600)
            assert caught(), run.stderr.read()
            victim = caught()[0]
            os.kill(int((victim / "pid").read_text()), signal.SIGKILL)
        finally:
            for node in nodes:
                (node / "tmp/trap").unlink()
        try:
            check_answer(f"{home}/sums", finish(run), raw)
        finally:
            restart(victim)


def restart(node):
    """Bring a node back, for the tests that follow."""
    script = f'exec "$@" >"{node}/logs/restarted.log" 2>&1'
    command = [sys.executable, ROOT / "tests/cluster/nodes.py", node.name]
    subprocess.run(["setsid", "--fork", "sh", "-c", script, "sh", *command], check=True)
