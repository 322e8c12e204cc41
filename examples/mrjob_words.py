"""A job written for mrjob: the words that occur at least so often."""

from mrjob.job import MRJob


class CommonWords(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--least", type=int, default=1)

    def mapper(self, _, line):
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        total = sum(counts)
        if total >= self.options.least:
            yield word, total


if __name__ == "__main__":
    CommonWords.run()
