"""Runs that start a Spark of their own, which takes some seconds each time."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, MR, SAMPLE_LOG, mr, output, snapshot, wait_for, write

pytestmark = pytest.mark.spark


def test_a_command_prints_what_the_local_engine_does_and_no_log(master, spills):
    question = ["summarize", "-i", SAMPLE_LOG, "--by", "hour", "--by", "browser", "--top", 9]
    question += ["--tz", "Asia/Kolkata", "--where", "status=200", "--format", "apache-combined"]
    done = mr(*question, "--engine", "spark", "--master", master, "-D", "spark.cores.max=1")
    assert done.stdout == mr(*question).stdout
    assert (done.stdout.count("\n"), done.stderr.count("\n")) == (9, 1)


def test_under_spark_submit(master, logs):
    source = f"""
        from pyspark import SparkContext
        from mr_predefined import UniqueCountReduce
        from mrcore import Job, Mapper

        class Statuses(Mapper):
            fields = ("status",)
            def process(self, input, output):
                return (PREFIX + input.status,)

        PREFIX = "HTTP "
        job = Job(mapper=Statuses, reducer=UniqueCountReduce, indir={str(logs)!r})
        job.run(outdir="there", engine="spark")
        job.run(outdir="here", debug=True)
    """
    command = ["spark-submit", "--master", master, "--total-executor-cores", "1"]
    done = subprocess.run([*command, write("job.py", source)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Connected to Spark cluster" in done.stdout + done.stderr
    assert snapshot("there") == snapshot("here")
    assert output("there").startswith(b"HTTP 200\t")


def test_executors_use_the_compiled_packages_that_they_have(logs, monkeypatch):
    monkeypatch.delenv("PYSPARK_PYTHON")
    mr("run", "--map", 'PickMap("request")', "-i", logs, "-o", "columns", "--parts", "parquet")
    job = ["run", EXAMPLES / "top_file.py", "-i", "columns", "-o", "-"]
    assert mr(*job, "--engine", "spark").stdout == mr(*job).stdout != ""


def test_executors_read_ranges_of_objects(bucket, s3, monkeypatch):
    monkeypatch.delenv("PYSPARK_PYTHON")
    s3.put(str(SAMPLE_LOG), f"{bucket}/in/access.log")
    job = ["run", EXAMPLES / "sessions.py", "-i", f"{bucket}/in", "--format", "apache-combined"]
    mr(*job, "-o", f"{bucket}/out", "--engine", "spark", "--memory", "400K")
    assert mr("show", f"{bucket}/out", "--as", "tsv").stdout.endswith(mr(*job, "-o", "-").stdout)


def test_from_s3_to_s3_with_no_directory_that_executors_share(master, bucket, s3, monkeypatch):
    s3.put(str(SAMPLE_LOG), f"{bucket}/in/access.log")
    options = ["--engine", "spark", "--master", master, "--python", sys.executable]
    variables = (name for name in os.environ if name.startswith("AWS_"))
    options += [f"-Dspark.executorEnv.{name}={os.environ[name]}" for name in variables]
    load = ["import", "apache-combined", "--parts", "parquet", "--partition-by", "day"]
    job = ["run", EXAMPLES / "top_file.py"]
    mr(*load, SAMPLE_LOG, "-o", "table")
    mr(*job, "-i", "table", "-o", "top")

    monkeypatch.setenv("TMPDIR", os.environ["MR_TEST_PRIVATE"])
    said = mr(*load, f"{bucket}/in", "-o", f"{bucket}/table", *options).stderr
    said += mr(*job, "-i", f"{bucket}/table", "-o", f"{bucket}/top", *options).stderr
    assert "warning" not in said
    for name in ("table", "top"):
        assert mr("show", f"{bucket}/{name}").stdout == mr("show", name).stdout != ""
    assert not [path for path in s3.find(bucket) if "_mr-spark" in path]


def test_doctor_reaches_the_executors(master):
    found = mr("doctor", "--engine", "spark", "--master", master, "-D", "spark.cores.max=1").stdout
    assert f" on {master}\n" in found
    assert f"({os.environ['PYSPARK_PYTHON']} on localhost)" in found


def test_an_interrupt_stops_the_tasks_and_leaves_nothing(tmp_path, spills):
    source = f"""
        import os, time
        from mrcore import Job, Mapper

        class Wait(Mapper):
            fields = ("key",)
            def process(self, input, output):
                os.symlink(f"/proc/{{os.getpid()}}/cwd", {str(tmp_path / "task")!r})
                time.sleep(3600)

        class Waiting(Job):
            mapper, indir, outdir = Wait, "in", "out"
    """
    write("in", [("a",)])
    with subprocess.Popen([*MR, "run", write("job.py", source), "--engine", "spark"]) as run:
        wait_for(lambda: Path("task").exists() or run.poll() is not None, 600)
        run.send_signal(signal.SIGINT)
    assert run.returncode == 130
    wait_for(lambda: not Path("task").exists())
    assert sorted(os.listdir()) == ["in", "job.py", "task"]


def test_a_spark_that_does_not_start_says_why_and_the_next_one_has_its_own_properties(logs):
    source = f"""
        import os
        from mrcore import Job, MRError

        def run(**settings):
            try:
                Job(indir={str(logs)!r}).run(engine="spark", **settings)
            except MRError as error:
                print(error)

        run(properties={{"spark.executor.memory": "plenty"}})
        run(master="local[none]")
        os.environ["JAVA_HOME"] = "/no/java"
        run()
    """
    done = subprocess.run([sys.executable, write("job.py", source)], capture_output=True, text=True)
    _, memory, master, java = done.stdout.split("Spark did not start:")
    assert memory.split("\n")[1].endswith("Executor memory must be a positive number")
    assert "local[none]" in master
    assert "/no/java" in java
    assert done.stderr == ""
    assert done.stdout.count("\n") < 20


def test_local_mode_runs_a_dead_task_again_and_uses_the_fast_paths(tmp_path, monkeypatch):
    monkeypatch.delenv("PYSPARK_PYTHON")
    source = f"""
        import os
        from mr_predefined import UniqueCountReduce
        from mrcore import Job, Mapper, pure

        class DiesOnce(Mapper):
            fields = ("key",)
            def begin(self):
                if not os.path.exists({str(tmp_path / "died")!r}):
                    os.mkdir({str(tmp_path / "died")!r})
                    os._exit(3)
            @pure
            def process(self, input, output):
                return (input.key[:1],)

        class Main(Job):
            mapper, reducer, indir = DiesOnce, UniqueCountReduce, "in"
    """
    write("in", (b"a" * 99 + b"\n") * 200_000)
    options = ["--engine", "spark", "--master", "local[1]", "--stats", "stats.json"]
    assert mr("run", write("job.py", source), *options).stdout == "a\t200000\n"
    assert Path("died").exists()
    assert json.loads(Path("stats.json").read_text())["fast_paths"] == {"arrow": 1}


def test_yarn_is_asked_for_the_memory_of_the_tasks():
    source = """
        from pyspark import SparkConf
        from mr_spark.session import _adjustments, _java

        with _java(SparkConf(loadDefaults=False), 2):
            yarn = {"spark.master": "yarn", "spark.executor.memory": "10g"}
            for more in {}, {"spark.executor.cores": "3"}, {"spark.executor.memoryOverhead": "1g"}:
                print(*_adjustments(yarn | more, 512 << 20).values())
    """
    done = subprocess.run([sys.executable, write("ask.py", source)], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["1536m", "2560m", ""], done.stderr


def test_another_user_of_the_group_can_write_in_the_shared_directory():
    from mr_spark.workspace import make_shared_directory, shared_directory

    # In a user namespace, root has only the groups that are mapped.
    group = max({*os.getgroups(), os.getgid()} - {65534})
    os.mkdir("team")
    os.chown("team", -1, group)
    os.chmod("team", 0o770)
    with shared_directory("team") as shared:
        make_shared_directory(attempts := os.path.join(shared, "attempts"))
        for status in map(os.stat, (shared, attempts)):
            assert (status.st_gid, status.st_mode & 0o2070) == (group, 0o2070)
