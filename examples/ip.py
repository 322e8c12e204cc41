"""Requests per address."""

from mr_predefined import CopyMap, UniqueCountReduce
from mrcore import Job


class Ip(Job):
    mapper = CopyMap()
    reducer = UniqueCountReduce()
    indir = "logs"
    outdir = "ip"
