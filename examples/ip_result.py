"""Requests per address and status."""

from mr_predefined import PickMap, UniqueIndexedCountReduce
from mrcore import Job


class IpResult(Job):
    mapper = PickMap("ip", "status")
    reducer = UniqueIndexedCountReduce()
    indir = "logs"
    outdir = "ip-result"
