"""Each request with the plan of its account, when neither input need fit in memory."""

from mr_predefined import JoinReduce, PickMap
from mrcore import Input, Job


class LargeJoin(Job):
    indir = [
        Input("logs", mapper=PickMap("ip", "path")),
        Input("examples/accounts.csv", format="csv", mapper=PickMap("address", "plan")),
    ]
    reducer = JoinReduce(how="left")
    outdir = "large-join"
