"""Two jobs written for mrjob, which both it and `mr run` run unchanged."""

import os
import re

from mrjob.job import MRJob
from mrjob.step import MRStep

WORD = re.compile(r"[\w']+")


class WordCount(MRJob):
    def mapper(self, _, line):
        for word in WORD.findall(line):
            yield word.lower(), 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield word, sum(counts)


class PagesPerVisitor(MRJob):
    """How many addresses asked for each number of distinct paths. It has no combiner."""

    def steps(self):
        return [
            MRStep(mapper=self.requests, reducer=self.distinct_paths),
            MRStep(reducer=self.visitors),
        ]

    def requests(self, _, line):
        words = line.split(" ", 7)
        yield words[0], words[6]

    def distinct_paths(self, address, paths):
        yield len(set(paths)), 1

    def visitors(self, pages, ones):
        yield pages, sum(ones)


if __name__ == "__main__":
    globals()[os.environ["JOB_CLASS"]].run()
