"""The optional methods of importers, aggregators and reducers, as a plugin would write them."""

import pytest

from mr_predefined import AggregateReduce, CopyMap, PickMap
from mrcore import (
    Aggregator,
    Importer,
    Job,
    Mapper,
    MRError,
    Reducer,
    Unparsable,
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
