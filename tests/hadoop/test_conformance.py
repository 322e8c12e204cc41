import uuid

import pytest

from cluster.shell import ON_YARN
from mr_conformance import EngineSuite, StoreSuite
from mrcore.hadoop.store import HadoopStore


@pytest.mark.hadoop
@pytest.mark.usefixtures("local_runner")
class TestEngine(EngineSuite):
    @pytest.fixture
    def settings(self, bare_python):
        return {"engine": "hadoop", "python": str(bare_python)}


class TestStore(StoreSuite):
    pytestmark = ON_YARN

    @pytest.fixture
    def store(self):
        return HadoopStore({})

    @pytest.fixture
    def root(self):
        return f"hdfs:///data/{uuid.uuid4()}"
