"""A job for each feature of mrjob. Under mrjob itself, $JOB_CLASS chooses one."""

import csv
import io
import os
import sys

from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep
from mrjob.util import cmd_line, file_ext


class WordCount(MRJob):
    def mapper(self, _, line):
        self.increment_counter("input", "lines")
        self.set_status("busy")
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        self.increment_counter("output", "words", 2)
        yield word, sum(counts)


class TwoSteps(WordCount):
    def steps(self):
        return [
            MRStep(mapper=self.mapper, combiner=self.combiner, reducer=self.by_count),
            MRStep(reducer=self.listed),
        ]

    def by_count(self, word, counts):
        yield sum(counts), word

    def listed(self, count, words):
        yield count, list(words)


class ValuesInInputOrder(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield len(word), word

    def reducer(self, length, words):
        yield length, list(words)


class SortedValues(ValuesInInputOrder):
    SORT_VALUES = True


class AnyJsonKey(MRJob):
    def mapper(self, _, line):
        reused = []
        for key in (None, True, 1, 1.5, "1", (len(line), None), {"a": [line[:1]]}, line[:3]):
            reused.append(len(line))
            yield key, (reused, {1: line[:2]})
            yield key, 0.25

    def reducer(self, key, values):
        yield [repr(key), key], list(values)[:5]


class InitAndFinal(MRJob):
    def mapper_init(self):
        self.name = os.path.basename(jobconf_from_env("map.input.file"))
        self.lines = 0
        yield "files", 1

    def mapper(self, _, line):
        self.lines += 1

    def mapper_final(self):
        yield self.name, self.lines

    def combiner_init(self):
        self.held = {}

    def combiner(self, key, values):
        self.held[key] = sum(values)

    def combiner_final(self):
        yield from self.held.items()

    def reducer_init(self):
        self.total, self.held = 0, []
        assert not hasattr(self, "lines")

    def reducer(self, key, values):
        value = sum(values)
        self.total += value
        self.held.append((key, value))

    def reducer_final(self):
        self.increment_counter("reducer", "total", self.total)
        yield from self.held


class NothingMatches(MRJob):
    def steps(self):
        return [
            MRStep(mapper=self.mapper, reducer_final=self.none_found),
            MRStep(mapper=self.mapper),
            MRStep(mapper_final=self.none_found),
        ]

    def mapper(self, key, value):
        self.increment_counter("mapper", "calls")

    def none_found(self):
        yield "found", 0


class OnlyAReducer(MRJob):
    def reducer(self, key, lines):
        yield key, max(lines)


class OnlyAMapper(MRJob):
    OUTPUT_PROTOCOL = protocol.RawValueProtocol

    def mapper(self, _, line):
        yield None, f"{line}\t\\t\tC:\\new"
        yield None, ""
        yield None, "two\nlines"


class RawLines(MRJob):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.RawProtocol
    SORT_VALUES = True

    def reducer(self, key, values):
        for value in values:
            yield key, value


class RawBytes(MRJob):
    INPUT_PROTOCOL = protocol.BytesValueProtocol
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.BytesProtocol

    def mapper(self, _, line):
        for word in line.split():
            yield word[-1:], word

    def reducer(self, key, words):
        yield key, b"\t".join(words)


class Pickles(MRJob):
    INTERNAL_PROTOCOL = protocol.PickleProtocol
    OUTPUT_PROTOCOL = protocol.ReprProtocol

    def mapper(self, _, line):
        yield (len(line) % 3, b"x"), frozenset(line.split())

    def combiner(self, key, sets):
        yield key, frozenset().union(*sets)

    def reducer(self, key, sets):
        yield key, tuple(sorted(frozenset().union(*sets)))


class CsvProtocol:
    def read(self, line):
        key, value = next(csv.reader([line.decode()]))
        return key, int(value)

    def write(self, key, value):
        text = io.StringIO()
        csv.writer(text, lineterminator="").writerow([key, value])
        return text.getvalue().encode()


class OwnProtocol(WordCount):
    INTERNAL_PROTOCOL = CsvProtocol

    def output_protocol(self):
        return CsvProtocol()


class Arguments(MRJob):
    FILES = ["stop.txt#ignored.txt"]
    DIRS = ["tables"]
    JOBCONF = {"shop.name": "corner", "shop.open": True}

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--shortest", type=int, default=1)
        self.add_file_arg("--extra")

    def mapper_init(self):
        self.ignored = set()
        for path in ("ignored.txt", self.options.extra):
            with open(path) as file:
                self.ignored.update(file.read().split())
        yield "settings", [jobconf_from_env(name) for name in ("shop.name", "shop.open", "mine")]

    def mapper(self, _, line):
        for word in set(line.split()) - self.ignored:
            if len(word) >= self.options.shortest:
                yield word, 1

    def reducer(self, word, values):
        with open("tables/kinds.tsv") as file:
            kinds = dict(line.split() for line in file)
        yield word, [kinds.get(word), list(values)]


class MapperCommand(MRJob):
    OUTPUT_PROTOCOL = protocol.JSONValueProtocol

    def mapper_cmd(self):
        return cmd_line(["sed", "-n", "/the/p"])

    def reducer(self, key, lines):
        yield None, sorted(lines)


class Commands(WordCount):
    FILES = ["upper.sh"]

    def steps(self):
        return [
            MRStep(mapper_cmd="./upper.sh"),
            MRStep(mapper=self.mapper, combiner_cmd="cat", reducer_cmd="uniq -c"),
        ]


class Filters(WordCount):
    def mapper_pre_filter(self):
        return "grep -a whale | cut -c 1-30"

    def mapper_final(self):
        yield os.path.basename(jobconf_from_env("mapreduce.map.input.file")), 1

    def reducer_pre_filter(self):
        return "grep -v the"


class WholeFiles(MRJob):
    def mapper_raw(self, path, uri):
        with open(path, "rb") as file:
            yield file_ext(os.path.basename(uri)), len(file.read())

    def reducer(self, extension, sizes):
        yield extension, sorted(sizes)


if __name__ == "__main__":
    globals()[os.environ["JOB_CLASS"]](sys.argv[1:]).execute()
