import os
import subprocess
import venv

import pytest


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter with nothing installed, as the nodes have."""
    home = tmp_path_factory.mktemp("bare python")
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    assert subprocess.run([python, "-I", "-c", "import attrs"], capture_output=True).returncode
    return python


@pytest.fixture(scope="session")
def on_hadoop(bare_python):
    return ("--engine", "hadoop", "--python", bare_python)


@pytest.fixture
def local_runner(monkeypatch):
    """The real streaming jar, in Hadoop's local job runner and on local files."""
    monkeypatch.setenv("HADOOP_CONF_DIR", os.environ["MR_TEST_LOCAL_CONF_DIR"])
