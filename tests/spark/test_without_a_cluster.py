import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from mrcore import Job, UsageError
from mrcore.seams import Replaced
from mrcore.storage.local_files import LocalStore
from support import write

# A module that is None in `sys.modules` is not found, whether or not it is installed.
WITHOUT_PYSPARK = "import sys; sys.modules['pyspark'] = None; from mrcore.cli import main; main()"


def test_without_pyspark_one_line_names_the_install_command():
    words = ["run", "--map", "CopyMap", "-i", write("in", [("a",)]), "--engine", "spark"]
    command = [sys.executable, "-c", WITHOUT_PYSPARK, *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert 'pip install ".[spark]"' in done.stderr


@pytest.mark.parametrize("command", ["doctor", "list-engines"])
def test_listings_name_spark_and_do_not_import_it(command):
    write("pyspark/__init__.py", "raise SystemExit('imported')")
    done = subprocess.run([sys.executable, "-m", "mrcore", command], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "spark" in done.stdout


def test_stdin_is_refused(monkeypatch):
    monkeypatch.syspath_prepend(write("pyspark/__init__.py", "").parent.parent)
    with pytest.raises(UsageError, match="cannot read stdin"):
        Job(indir="-").run(engine="spark")


def test_another_machine_knows_a_shared_file_by_its_content(monkeypatch):
    store = LocalStore({})
    (listed,) = store.find(str(write("log", b"first\n")))
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="an executor"))
    os.replace(shutil.copy2("log", "mounted"), "log")
    with store.open(listed) as stream:
        assert stream.read() == b"first\n"
    write("log", b"other\n")
    with pytest.raises(Replaced), store.open(listed):
        pass
