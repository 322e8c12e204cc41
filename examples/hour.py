"""Requests per hour of the day, by the server's clock. The derived field `hour` is in UTC."""

from mr_predefined import UniqueSumReduce
from mrcore import Job, Mapper


class Hours(Mapper):
    fields = ("dt_tm",)
    emits = ("hour", "count")

    def process(self, input, output):
        output.hour = int(input.dt_tm.split(":")[1])
        output.count = 1
        return output


class Hour(Job):
    mapper = Hours()
    reducer = UniqueSumReduce()
    indir = "logs"
    outdir = "hour"
