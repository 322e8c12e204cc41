"""The ten paths most often asked for, by any method and whatever the query."""

from mr_predefined import MaxReduce, PickMap, UniqueCountReduce
from mrcore import Job, Stage


class TopUrls(Job):
    stages = [Stage(PickMap("path"), UniqueCountReduce), Stage(reducer=MaxReduce(10, overall=True))]
    indir = "logs"
    outdir = "top-urls"
