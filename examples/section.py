"""Requests per section of the site."""

import re

from mr_predefined import UniqueSumReduce
from mrcore import Job, Mapper

SECTION = re.compile(r"/(\w+)/")


class Sections(Mapper):
    fields = ("request",)
    emits = ("section", "count")

    def process(self, input, output):
        if match := SECTION.search(input.request):
            output.section = match[1]
            output.count = 1
            return output


class Section(Job):
    mapper = Sections()
    reducer = UniqueSumReduce()
    indir = "logs"
    outdir = "section"
