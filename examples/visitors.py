"""Distinct visitors per day."""

from mr_predefined import AggregateReduce, Distinct, PickMap
from mrcore import Job


class Visitors(Job):
    mapper = PickMap("day", "ip")
    reducer = AggregateReduce(visitors=Distinct("ip"))
    indir = "logs"
    outdir = "visitors"
