"""Components reach worker processes from wherever users define them."""

import importlib
import os
import subprocess
import sys
import threading

import attrs
import pytest

from mrcore import Mapper, Stage, UsageError
from mrcore.model.declaration import JobSpec
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run.settings import Settings
from mrcore.seams import Bundle, Run
from mrcore.shipping import jobfile
from support import mr, rows_of, run, write

SCRIPT = """
import os
from mrcore import Job, Mapper

class Pids(Mapper):
    fields = ("word",)
    emits = ("pid",)

    def process(self, input, output):
        return (os.getpid(),)

def report():
    (record,) = Job(mapper=Pids, indir="in").run().records
    print("here" if int(record.pid) == os.getpid() else "worker")
"""


@pytest.mark.parametrize(
    ("ending", "how", "expected"),
    [
        ('if __name__ == "__main__":\n    report()', "script", "worker"),
        ("report()", "script", "here"),
        ("report()", "notebook", "here"),
    ],
)
def test_run_from_a_script_or_a_notebook(ending, how, expected):
    write("in", [("a",)])
    source = f"{SCRIPT}\n{ending}\n"
    arguments = [write("script.py", source)] if how == "script" else ["-c", source]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{expected}\n", "")


@attrs.define
class Suffix(Mapper):
    suffix: str

    def bind(self, input_names):
        self.fields = input_names[:1]
        return ("word", "pid")

    def process(self, input, output):
        return input[0] + self.suffix, os.getpid()


def test_a_test_modules_attrs_class_runs_in_a_worker_with_what_bind_set():
    mapper = Suffix("!")
    (record,) = run(mapper, None, [("a", "b")], debug=False).records
    assert record.word == "a!"
    assert record.pid != str(os.getpid())
    assert mapper.fields is None


def test_a_class_inside_a_function_runs_here_and_each_task_gets_a_fresh_copy():
    class Counting(Mapper):
        emits = ("n",)

        def __init__(self):
            self.seen = []

        def process(self, input, output):
            self.seen.append(input)
            return (len(self.seen),)

    mapper = Counting()
    assert rows_of(run(mapper, None, [("a",)] * 2, debug=False)) == [("1",), ("2",)]
    assert mapper.seen == []


@pytest.mark.parametrize("state", [threading.Lock(), lambda: 0])
def test_state_that_cannot_be_pickled_is_refused(state):
    with pytest.raises(UsageError, match=r"Suffix holds state .* begin\(\)"):
        run(Suffix(state), None, [("a",)])


def test_a_job_file_has_siblings_and_may_share_its_name_with_the_standard_library():
    write("jobs/shouting.py", "def shout(text):\n    return text.upper()\n")
    write("jobs/attrs.py", "raise RuntimeError('not the library')\n")
    write(
        "jobs/select.py",
        """
        from shouting import shout
        from mrcore import Job, Mapper
        print("loading")

        class Shout(Mapper):
            fields = {"word": lambda text: shout(text)}

            def __init__(self):
                print("creating")

            def bind(self, input_names):
                print("binding")

            def process(self, input, output):
                print("chatter")
                return input

        class Main(Job):
            mapper = Shout
        """,
    )
    done = mr("run", "jobs/select.py", "-i", write("in", [("a",)]))
    assert done.stdout == "A\n"
    assert "chatter" in done.stderr


def test_a_job_file_that_runs_on_import_is_told_so():
    write("eager.py", "from mrcore import Job\nJob(indir='eager.py').run()\n")
    assert '__name__ == "__main__"' in mr("run", "eager.py", status=1).stderr


def test_a_loader_may_prepare_each_process_for_a_job_file(monkeypatch):
    loader = """
        import sys
        VALUE = "aliased"
        def prepare():
            sys.modules["only_an_alias"] = sys.modules[__name__]
        """
    source = """
        import only_an_alias
        from mrcore import Mapper

        class Aliased(Mapper):
            fields = ("word",)
            def process(self, input, output):
                return (only_an_alias.VALUE,)
        """
    monkeypatch.syspath_prepend(write("lib/alias_loader.py", loader).parent.absolute())
    prepare = importlib.import_module("alias_loader").prepare
    mapper = jobfile.load("aliased_job", str(write("job.py", source)), prepare).Aliased
    assert rows_of(run(mapper, None, [("a",)], debug=False)) == [("aliased",)]

    spec = JobSpec((Stage(mapper),), indir="input.tsv")
    Bundle(Run(spec, Settings(), Reporter(), Registry(print), print)).lay_out("bundle")
    assert "alias_loader.py" in os.listdir("bundle/lib")


def test_the_default_engine_is_found_without_loading_the_plugins():
    source = """
        import sys
        from mrcore.registry.loading import Registry
        print(Registry(print).find("local", "engine").component.name)
        print({"pluggy", "importlib.metadata"} & sys.modules.keys())
        """
    done = subprocess.run([sys.executable, write("find.py", source)], capture_output=True)
    assert done.stdout == b"local\nset()\n"
