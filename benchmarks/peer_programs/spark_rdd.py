"""examples/top_file.py and examples/sessions.py as a careful user of RDDs would write them."""

import re
from datetime import datetime
from operator import add

GET = re.compile(r"GET\s+(\S+)\s")
GAP = 1800


def top_file(spark, files, output, reducers):
    def paths(lines):
        for line in lines:
            if match := GET.search(line.split("\t", 5)[4]):
                yield match[1], 1

    context = spark.sparkContext
    counts = context.textFile(",".join(files)).mapPartitions(paths).reduceByKey(add, reducers)
    top = counts.takeOrdered(10, key=lambda pair: (-pair[1], pair[0]))
    context.parallelize([f"{path}\t{count}" for path, count in top], 1).saveAsTextFile(output)


def sessions(spark, files, output, reducers):
    def hits(lines):
        # strptime on every line would take most of the time.
        minutes = {}
        for line in lines:
            ip, _, _, timestamp, _ = line.split("\t", 4)
            minute = timestamp[:17] + timestamp[20:]
            if minute not in minutes:
                minutes[minute] = int(datetime.strptime(minute, "%d/%b/%Y:%H:%M %z").timestamp())
            yield ip, minutes[minute] + int(timestamp[18:20])

    def visits(pair):
        ip, times = pair
        start = end = count = 0
        for time in sorted(times):
            if count and time - end > GAP:
                yield f"{ip}\t{start}\t{end}\t{count}"
                count = 0
            start, end, count = start if count else time, time, count + 1
        yield f"{ip}\t{start}\t{end}\t{count}"

    lines = spark.sparkContext.textFile(",".join(files))
    lines.mapPartitions(hits).groupByKey(reducers).flatMap(visits).saveAsTextFile(output)
