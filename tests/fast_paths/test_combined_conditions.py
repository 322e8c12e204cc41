"""Combined conditions and --let keep the native readers, and their answers."""

import pytest

from mr_predefined import AggregateReduce, Count, PickMap
from mrcore import Job


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("status", {"where": "status not in (200, 304) and method=GET"}),
        ("day", {"where": "status=404 or (day>=2024-03-02 and hour in 8,9,10)"}),
        ("size", {"let": "size=bin(result_size, 10000)", "where": "size>0 or method=POST"}),
    ],
)
def test_the_native_reader_serves_an_expression(agree, logs, key, settings):
    job = Job(mapper=PickMap(key), reducer=AggregateReduce(n=Count()), indir=logs)
    seen = agree(job, fail_if_empty=True, **settings)
    assert seen.outcome["output"]
    assert (seen.native, seen.retries) == (1000, 0)
