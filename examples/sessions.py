"""Each address's visits: a pause of more than half an hour starts a new one."""

from mr_predefined import PickMap, SessionReduce
from mrcore import Job


class Sessions(Job):
    mapper = PickMap("ip", "time")
    reducer = SessionReduce(gap=1800)
    indir = "logs"
    outdir = "sessions"
