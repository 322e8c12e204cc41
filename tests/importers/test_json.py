import json
import random
import tracemalloc

import pytest

from mr_importers import Json, JsonLines
from mrcore import WrongFormat

OBJECTS = [{"a": '}]"\\', "b": {"c": [1, {"d": "["}]}}, {"a": "é"}]
ROWS = [('}]"\\', '[1,{"d":"["}]'), ("é", "")]


@pytest.mark.parametrize("indent", [None, 0, 2, "\t"])
@pytest.mark.parametrize(
    "document",
    [
        OBJECTS,
        {"Records": OBJECTS},
        {"errors": [], "tags": ["{", [{"x": 1}]], "page": {"n": 1}, "data": OBJECTS, "next": None},
        {"hits": {"total": 2, "hits": OBJECTS}},
    ],
)
def test_forms_of_one_array(imported, document, indent):
    result = imported(Json(), json.dumps(document, indent=indent))
    assert (result.names, result.rows, result.rejects) == (("a", "b.c"), ROWS, [])


@pytest.mark.parametrize("between", ["", "\n"])
def test_documents_may_follow_one_another(imported, between):
    documents = [json.dumps({"Records": objects}) for objects in (OBJECTS, [], OBJECTS)]
    result = imported(Json(), between.join(documents))
    assert (result.rows, result.rejects) == (ROWS * 2, [])


def test_of_two_arrays_one_must_be_chosen(imported):
    text = json.dumps({"log": {"pages": [{"id": 1}], "entries": OBJECTS}})
    with pytest.raises(WrongFormat, match=r"'log\.pages' and 'log\.entries'.*--array"):
        imported(Json(), text)
    assert imported(Json(array="log.entries"), text).rows == ROWS
    with pytest.raises(WrongFormat, match="no array 'entries'"):
        imported(Json(array="entries"), text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('[{"a": 1},\n7,\n{"a": 2}]', "expected an object"),
        ('{"r": [null, {"a": 1}, {"a": 2}]}', "expected an object"),
        ('[{"a": 1},\n[{"a": 3}],\n{"a": 2}]', "expected an object"),
        ('[{"a": 1},\n{"a":\noops},\n{"a": 2}]', "is not JSON"),
        ('[{"a": 1},\n{"a": 2},\n{"a":', "ends before"),
        ('[{"a": 1},\n{"a": 2},', "ends before"),
        ('[{"a": 1}, {"a": 2}]\nsome words', "expected a JSON array"),
        ('{"r": [{"a": 1}, {"a": 2}]}\n{"error": "no"}', "has no array 'r'"),
    ],
)
def test_what_is_no_record_is_one_reject(imported, text, reason):
    result = imported(Json(), text)
    assert result.column("a") == ["1", "2"]
    assert [reason in reject for reject in result.rejects] == [True]


@pytest.mark.parametrize("text", ['{"a": 1}\n{"a": 2}', "[1, 2]", '{"a": [1, 2]}', "words"])
def test_a_file_with_no_array_of_objects_is_refused(imported, text):
    with pytest.raises(WrongFormat, match="use jsonl"):
        imported(Json(), text)


def test_an_empty_array_has_no_records(imported):
    result = imported(Json("a"), "[]", '{"r": []}')
    assert (result.rows, result.rejects) == ([], [])


def peak(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_array():
    lines = (line for part in (["["], ['{"a": "bcdefgh"},'] * 10_000, ["{}]"]) for line in part)
    count, size = peak(lambda: sum(map(bool, Json("a").read(lines))))
    assert (count, size < 100_000) == (10_001, True)


@pytest.mark.parametrize(("item", "times"), [("1", 200_000), ("[1.25,{}]", 21_000)])
def test_a_long_line_takes_a_few_times_its_size(item, times):
    array = f"[{','.join([item] * times)}]"
    line = f'{{"a": {array}}}'
    row, size = peak(lambda: JsonLines("a").parse(line))
    assert (row == [array], size < 8 * len(line)) == (True, True)


def test_long_and_short_lines_are_read_alike(imported):
    draw = random.Random(1)
    good = r'{"a": [1.50, -0, 1E4 , "é\u00e9\"", null, [], {"b": [true, 2]}], "c": {"d": NaN}}'
    importer = JsonLines("a,a.1,a.6.b.1,a.7,c,c.d")
    for _ in range(150):
        at = draw.randrange(len(good))
        line = good[:at] + draw.choice(["", *',:[]{}" 0']) + good[at + draw.randrange(2) :]
        assert imported(importer, [line + " " * 200_000]).rows == imported(importer, [line]).rows
