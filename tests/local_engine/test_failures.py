"""However a run ends, the earlier output is whole and nothing is left behind."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import MR, mr, output, snapshot, wait_for, write

JOB = """
import os, signal, sys, time
from mr_predefined import CopyReduce
from mrcore import Job, Mapper

class Fragile(Mapper):
    fields = ("word",)

    def process(self, input, output):
        if input.word == "raise":
            raise ValueError("not " + input.word + "\\x1b[31m")
        if input.word == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if input.word == "quit":
            os._exit(0)
        if input.word == "exit":
            sys.exit(0)
        if input.word == "wait":
            with open("pid", "w") as file:
                print(os.getpid(), file=file)
            while not os.path.exists("go"):
                time.sleep(0.02)
        return input

class Main(Job):
    mapper = Fragile
    reducer = CopyReduce
    outdir = "results/out"
"""


@pytest.fixture
def earlier(spills):
    write("job.py", JOB)
    mr("run", "job.py", "-i", write("good", [("fine",)]))
    return snapshot("results")


def waiting_run():
    command = [*MR, "run", "job.py", "-i", write("slow", [("wait",)])]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    return process, int(wait_for(lambda: Path("pid").exists() and Path("pid").read_text()))


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return not state.stdout.strip() or state.stdout.strip().startswith("Z")


def test_a_mapper_that_raises(earlier):
    said = mr("run", "job.py", "-i", write("in", [("fine",), ("raise", "rest")]), status=1).stderr
    assert "in, line 2: ValueError: not raise\\x1b[31m" in said
    assert r"record: raise\trest" in said
    assert 'job.py", line 10, in process\n    raise ValueError("not "' in said
    assert "\x1b" not in said
    assert snapshot("results") == earlier


@pytest.mark.parametrize(
    ("word", "message"),
    [("kill", "a worker died (Killed"), ("quit", "died (exit status 0)"), ("exit", "SystemExit")],
)
def test_a_worker_that_dies(earlier, word, message):
    done = mr("run", "job.py", "-i", write("in", [(word,)]), "--max-bad", 5, status=1)
    assert message in done.stderr
    assert snapshot("results") == earlier


def test_a_missing_input(earlier):
    assert "there is no input absent" in mr("run", "job.py", "-i", "absent", status=1).stderr
    assert snapshot("results") == earlier


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt(earlier, number):
    process, worker = waiting_run()
    os.killpg(process.pid, number)
    assert process.communicate()[1] == "mr: interrupted\n"
    assert process.returncode == 130
    assert has_ended(worker)
    assert snapshot("results") == earlier


def test_a_killed_run_takes_its_workers_and_spills_with_it(earlier, spills):
    process, worker = waiting_run()
    process.kill()
    process.communicate()
    wait_for(lambda: has_ended(worker))
    assert not list(spills.iterdir())
    assert output("results/out") == b"fine\n"
    mr("run", "job.py", "-i", "good")
    assert os.listdir("results") == ["out"]


def test_a_second_run_waits_for_the_first(earlier):
    first, _ = waiting_run()
    command = [*MR, "run", "job.py", "-i", write("next", [("second",)])]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as second:
        assert "waiting for another run" in second.stderr.readline()
        write("go", "")
        first.communicate()
        second.communicate()
    assert (first.returncode, second.returncode, output("results/out")) == (0, 0, b"second\n")


def test_files_that_come_during_a_run_are_not_deleted(earlier):
    process, _ = waiting_run()
    write("results/out/notes.txt", "mine")
    write("go", "")
    assert "notes.txt" in process.communicate()[1]
    assert snapshot("results") == {**earlier, "out/notes.txt": b"mine"}


@pytest.mark.parametrize(
    "command", [["run", "--map", "CopyMap", "-i"], ["show"], ["import", "tsv", "--fields", "a"]]
)
def test_a_reader_that_leaves_early_ends_it_quietly(command, spills):
    big = write("big", [(f"line{n}",) for n in range(200_000)])
    pipe = subprocess.PIPE
    with subprocess.Popen([*MR, *command, big], stdout=pipe, stderr=pipe) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
