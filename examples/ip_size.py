"""Bytes sent to each address."""

from mr_predefined import PickMap, UniqueSumReduce
from mrcore import Job


class IpSize(Job):
    mapper = PickMap("ip", "result_size")
    reducer = UniqueSumReduce()
    indir = "logs"
    outdir = "ip-size"
