"""Components for jobs on Hadoop. One in a test's own module would ship pytest with it."""

from mr_predefined import CopyMap
from mrcore import Importer, Mapper, Reducer


class LineOfKey(Reducer):
    emits = ("line",)
    emits_lines = True

    def reduce(self, key, records):
        return [(f"{record[1]}\t\\t\r\t",) for record in records]


class WholeFile(Importer):
    """Gives a file's bytes as one record."""

    name = "whole-file"
    fields = ("content",)

    def read_bytes(self, chunks):
        yield (b"".join(chunks).hex(),)


class MapTasks(CopyMap):
    def begin(self):
        self.increment("tasks")


class Untyped(Mapper):
    fields = emits = ("k", "v")

    def process(self, input, output):
        return input.k, input.v
