"""Spark's own reader on a table that was written day by day."""

import os

import pytest

from tables.suite import write_day_by_day

pytestmark = pytest.mark.spark


def check(spark, directory, expected):
    frame = spark.read.parquet(f"file://{os.path.abspath(directory)}").select("day", "n", "mean")
    assert frame.dtypes == [("day", "date"), ("n", "bigint"), ("mean", "double")]
    assert sorted(map(tuple, frame.collect())) == expected


def test_a_local_table(spark):
    check(spark, "table", write_day_by_day("table"))


@pytest.mark.s3
def test_the_objects_of_a_table_on_s3(spark, bucket, s3):
    """PySpark comes with no connector for S3, so it reads a copy of every object."""
    expected = write_day_by_day(f"{bucket}/table")
    s3.get(f"{bucket}/table", "copy", recursive=True)
    check(spark, "copy", expected)
