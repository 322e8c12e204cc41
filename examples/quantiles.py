"""The median and the 95th percentile of response sizes, per section."""

from mr_predefined import AggregateReduce, PickMap, Quantile
from mrcore import Job


class Quantiles(Job):
    mapper = PickMap("section", "result_size")
    reducer = AggregateReduce(p50=Quantile("result_size", 0.5), p95=Quantile("result_size", 0.95))
    indir = "logs"
    outdir = "quantiles"
