import gc
import os
import signal
import subprocess
import tempfile
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import fork_server
from advice import check_advice
from mr_local import pool
from support import SAMPLE_LOG, mr

settings.register_profile(
    "seeded",
    max_examples=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=100)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    if "MR_TEST_CLUSTER" not in os.environ:
        for item in items:
            if item.get_closest_marker("hadoop"):
                item.add_marker(pytest.mark.skip(reason="needs the cluster: tox -e hadoop"))


def pytest_collection_finish():
    # What is imported by now stays, so no garbage collection need look at it again.
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _forked_workers():
    """Start the workers of jobs in this process from a fork server. Scripts start real ones."""
    with pytest.MonkeyPatch.context() as patch:
        stand_in = SimpleNamespace(Popen=fork_server.start_worker, DEVNULL=subprocess.DEVNULL)
        patch.setattr(pool, "subprocess", stand_in)
        yield


@pytest.fixture(autouse=True)
def _checked_advice(monkeypatch):
    """Whenever `mr` runs in this process, check the options that its messages recommend."""
    invoke = CliRunner.invoke

    def checked(runner, command, arguments=(), **options):
        done = invoke(runner, command, arguments, **options)
        check_advice(arguments, done.stderr)
        return done

    monkeypatch.setattr(CliRunner, "invoke", checked)


@pytest.fixture
def spills(tmp_path_factory, monkeypatch):
    """TMPDIR, which must be empty again when the test ends."""
    directory = tmp_path_factory.mktemp("spills")
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield directory
    assert not list(directory.iterdir())


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    """The sample log, imported."""
    directory = tmp_path_factory.mktemp("sample") / "logs"
    mr("import", "apache-combined", SAMPLE_LOG, "-o", directory)
    return directory
