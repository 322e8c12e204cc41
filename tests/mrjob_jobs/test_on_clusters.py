"""A sample of mrjob's features gives the local engine's lines on Hadoop and on Spark."""

import os
from pathlib import Path

import pytest

from hadoop.conftest import bare_python, local_runner, on_hadoop  # noqa: F401
from mrjob_jobs.conftest import JOBS
from support import mr, write

SAMPLE = ["TwoSteps", "Arguments", "WholeFiles"]


def check_on_engine(name, *options):
    text = write("in.txt", b"the whale and the ship\n\nup\tdown\tthe \\n whale\ncaf\xe9 \x01a\n")
    arguments = ["--extra", write("words.txt", b"and\n")] if name == "Arguments" else []
    command = ["run", f"{JOBS / 'features.py'}:{name}", "-i", Path(text).absolute()]
    expected = mr(*command, "--", *arguments).stdout
    assert expected
    assert mr(*command, *options, "--", *arguments).stdout == expected


@pytest.mark.hadoop
@pytest.mark.usefixtures("local_runner")
@pytest.mark.parametrize("name", SAMPLE)
def test_on_hadoop(on_hadoop, name):  # noqa: F811
    check_on_engine(name, *on_hadoop)


@pytest.mark.spark
@pytest.mark.skipif("MR_TEST_SPARK" not in os.environ, reason="needs the cluster: tox -e spark")
@pytest.mark.parametrize("name", SAMPLE)
def test_on_spark(name):
    check_on_engine(name, "--engine", "spark", "--master", "local[1]")
