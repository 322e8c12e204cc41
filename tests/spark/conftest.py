import os

import pytest

from object_stores.conftest import bucket, s3, s3_port  # noqa: F401


def pytest_collection_modifyitems(items):
    if "MR_TEST_SPARK" not in os.environ:
        for item in items:
            if item.get_closest_marker("spark"):
                item.add_marker(pytest.mark.skip(reason="needs the cluster: tox -e spark"))


@pytest.fixture(scope="module")
def master():
    return os.environ["MR_TEST_SPARK"]


@pytest.fixture(scope="module")
def spark(master):
    """A notebook's session. It holds the whole cluster, so it ends with its module."""
    from pyspark.sql import SparkSession

    session = SparkSession.builder.master(master).getOrCreate()
    yield session
    session.stop()
