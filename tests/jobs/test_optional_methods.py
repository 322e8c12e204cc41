"""The optional methods of importers, aggregators and reducers, as a plugin would write them."""

import re

import pytest

from mr_predefined import AggregateReduce, CopyMap, PickMap
from mrcore import (
    Aggregator,
    Derived,
    Importer,
    Job,
    LinePattern,
    Mapper,
    MRError,
    Reducer,
    Unparsable,
    UsageError,
    open_dataset,
)
from support import rows_of, run, write


class Prices(Importer):
    name = "prices"
    fields = ("price",)

    def parse(self, line):
        return (line,)

    def conversion_hint(self, text):
        return "Take off the currency." if text.startswith("$") else ""


class Doubled(Mapper):
    fields = {"price": int}
    emits = ("price",)

    def process(self, input, output):
        return (2 * input.price,)


@pytest.mark.parametrize(("text", "is_advised"), [("$3", True), ("three", False)])
def test_an_importer_advises_on_a_text_that_does_not_convert(text, is_advised):
    with pytest.raises(MRError, match="field 'price' cannot take") as failure:
        run(Doubled, None, [(text,)], format=Prices)
    assert ("Take off the currency." in str(failure.value)) is is_advised


class Pairs(Importer):
    """Reads lines such as `a:1,b:2`, and takes the fields from the first."""

    name = "pairs"
    reads_any_key = True

    def field_names(self, lines):
        first = next(lines, "")
        self.has_unseen_keys = True
        return [pair.partition(":")[0] for pair in first.split(",") if pair]

    def parse(self, line):
        if ":" not in line:
            raise Unparsable("it has no pair")
        values = dict(pair.split(":") for pair in line.split(","))
        return [values.get(name, "") for name in self.names]


def test_an_importer_that_reads_any_key_gives_one_that_its_first_lines_lack():
    result = run(PickMap("a", "late"), None, b"a:1\na:2,late:x\n", format=Pairs)
    assert rows_of(result) == [("1", ""), ("2", "x")]


class Sections(Importer):
    """Reads lines under headings such as `[a]`, and gives each its heading."""

    name = "sections"
    fields = ("section", "line", "is_resumed")
    splittable = False

    def read(self, lines):
        section = self.split_state
        for line in lines:
            if line.startswith("["):
                section = line
                yield None
            else:
                yield section, line, "yes" if self.split_state else "no"

    def record_start(self, before, after):
        headings = re.findall(rb"(?m)^\[.*", b"".join(before))
        if headings:
            self.split_state = headings[-1].decode()
        return 0, self.split_state


def test_a_task_that_starts_within_a_file_gets_the_state_of_that_place():
    lines = f"{'x' * 999}\n" * 3000
    path = write("in", f"[a]\n{lines}[b]\n{lines}")
    job = Job(format=Sections, mapper=PickMap("section", "is_resumed"), indir=path)
    rows = rows_of(job.run(workers=3))
    assert [section for section, _ in rows] == ["[a]"] * 3000 + ["[b]"] * 3000
    assert (rows[0][1], rows[-1][1]) == ("no", "yes")


@pytest.mark.parametrize("within_line", [False, True])
def test_a_line_pattern_fills_in_missing_groups(within_line):
    class Users(Importer):
        name = "users"
        line_pattern = LinePattern(
            r"(?P<id>\d+)(?: (?P<user>\w*))?", missing="-", within_line=within_line
        )

    result = run(PickMap("id", "user"), None, b"1 ann\n2\n3 \n", format=Users)
    assert rows_of(result) == [("1", "ann"), ("2", "-"), ("3", "-")]


def test_a_derived_field_may_be_an_alias_or_say_what_it_requires():
    class Costs(Prices):
        derived = (
            Derived("cost", ("price",), str, alias=True),
            Derived("tax", ("rate",), str, requires="a tax rate"),
        )

    assert rows_of(run(PickMap("cost"), None, [("3",)], format=Costs)) == [("3",)]
    with pytest.raises(UsageError, match="tax needs a tax rate"):
        run(PickMap("tax"), None, [("3",)], format=Costs)


class Code(Aggregator):
    """Gives digits that are not a number."""

    def start(self):
        return 0

    def add(self, state, record, times=1):
        return state + times

    def merge(self, a, b):
        return a + b

    def finish(self, key, state):
        return str(state)

    def result_type(self, input_types):
        return "str"


class Sizes(Reducer):
    emits = ("key", "size")

    def reduce(self, key, records):
        yield key, sum(1 for _ in records)

    def result_types(self, input_types):
        return {"size": "float"}


@pytest.mark.parametrize(
    ("reducer", "field", "kind"),
    [(AggregateReduce(code=Code()), "code", "str"), (Sizes, "size", "float")],
)
def test_the_type_of_a_result_is_stored(reducer, field, kind):
    Job(mapper=CopyMap, reducer=reducer, indir=write("in", [("a",)]), outdir="out").run(debug=True)
    assert open_dataset("out").types[field] == kind
