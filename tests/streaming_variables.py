"""A check for each engine: a Streaming program learns its input file and its partition."""

from pathlib import Path

from mr_commands import CommandMap, CommandReduce
from mrcore import Job
from support import write


def check_streaming_variables(**settings):
    write("in/orders", [("1",), ("4",)])
    write("in/users", [("1",)])
    tag = CommandMap(["sh", "-c", 'sed "s|$|\t${map_input_file##*/in/}|"'])
    number = CommandReduce(["sh", "-c", 'sed "s|$|\t$mapreduce_task_partition|"'], ("a", "b", "c"))
    Job(mapper=tag, reducer=number, indir="in", outdir="out", reducers=2).run(**settings)
    rows = []
    for partition in "01":
        for line in Path(f"out/part-0000{partition}").read_text().splitlines():
            *row, said = line.split("\t")
            assert said == partition
            rows.append(row)
    assert sorted(rows) == [["1", "orders"], ["1", "users"], ["4", "orders"]]
