"""Inputs that can be read whole but cannot be followed are refused with advice that works."""

import gzip

import pyarrow
import pyarrow.parquet
import pytest

from support import SAMPLE_LOG, mr

pytestmark = pytest.mark.parametrize("command", ["show", "summarize"])


def test_compressed_stdin(command):
    packed = gzip.compress(SAMPLE_LOG.read_bytes()).decode(errors="surrogateescape")
    said = mr(command, "-f", "-", input=packed, status=1).stderr
    assert "stdin is compressed" in said
    assert "`gzip -dc` first, or leave out -f" in said
    assert mr(command, "-", input=packed).stdout


def test_parquet(command):
    pyarrow.parquet.write_table(pyarrow.table({"a": ["x\ny"]}), "t.parquet")
    said = mr(command, "-f", "t.parquet", status=1).stderr
    assert "t.parquet is Parquet or ORC, which has no lines to follow. Leave out -f." in said
    assert mr(command, "t.parquet").stdout
