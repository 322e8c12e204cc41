"""examples/top_file.py for mrjob, on the same imported TSV."""

import heapq
import re

from mrjob.job import MRJob
from mrjob.protocol import RawValueProtocol
from mrjob.step import MRStep

GET = re.compile(r"GET\s+(\S+)\s")


def top_ten(totals):
    return heapq.nsmallest(10, totals, key=lambda pair: (-pair[1], pair[0]))


class TopFile(MRJob):
    OUTPUT_PROTOCOL = RawValueProtocol

    def steps(self):
        return [
            MRStep(
                mapper=self.paths,
                combiner=self.add,
                reducer_init=self.start_totals,
                reducer=self.keep_total,
                reducer_final=self.best_totals,
            ),
            MRStep(reducer=self.rank),
        ]

    def paths(self, _, line):
        if match := GET.search(line.split("\t", 5)[4]):
            yield match[1], 1

    def add(self, path, counts):
        yield path, sum(counts)

    def start_totals(self):
        self.totals = []

    def keep_total(self, path, counts):
        self.totals.append((path, sum(counts)))

    def best_totals(self):
        # Only each reducer's best can win, so the second step need not shuffle every path.
        for pair in top_ten(self.totals):
            yield None, pair

    def rank(self, _, totals):
        for path, count in top_ten(totals):
            yield None, f"{path}\t{count}"


if __name__ == "__main__":
    TopFile.run()
