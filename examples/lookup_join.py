"""Requests per status, with its meaning from a small table."""

from pathlib import Path

from mr_predefined import LookupMap, UniqueIndexedCountReduce
from mrcore import Job


class LookupJoin(Job):
    files = [Path(__file__).with_name("statuses.tsv")]
    mapper = LookupMap("statuses.tsv", "status", adds=["meaning"], how="left")
    reducer = UniqueIndexedCountReduce()
    indir = "logs"
    outdir = "lookup-join"
