"""examples/top_file.py and examples/sessions.py in Spark SQL, where no record reaches Python."""

from pyspark.sql import Window
from pyspark.sql import functions as f

GAP = 1800
COLUMNS = ("ip", "client", "user", "timestamp", "request", "status", "size", "referer", "agent")


def _read(spark, files, reducers):
    spark.conf.set("spark.sql.shuffle.partitions", reducers)
    schema = ", ".join(f"`{name}` string" for name in COLUMNS)
    return spark.read.csv(files, schema, sep="\t", quote="")


def _write(frame, output):
    frame.select(f.concat_ws("\t", *frame.columns)).write.text(output)


def top_file(spark, files, output, reducers):
    path = f.regexp_extract("request", r"GET\s+(\S+)\s", 1).alias("path")
    paths = _read(spark, files, reducers).select(path).where(f.col("path") != "")
    _write(paths.groupBy("path").count().orderBy(f.desc("count"), "path").limit(10), output)


def sessions(spark, files, output, reducers):
    time = f.unix_timestamp("timestamp", "dd/MMM/yyyy:HH:mm:ss Z").alias("time")
    in_order = Window.partitionBy("ip").orderBy("time")
    starts = f.when(f.col("time") - f.lag("time").over(in_order) > GAP, 1).otherwise(0)
    hits = _read(spark, files, reducers).select("ip", time).withColumn("starts", starts)
    visits = hits.withColumn("visit", f.sum("starts").over(in_order)).groupBy("ip", "visit")
    spans = visits.agg(f.min("time").alias("start"), f.max("time").alias("end"), f.count("*"))
    _write(spans.drop("visit").toDF("ip", "start", "end", "hits"), output)
