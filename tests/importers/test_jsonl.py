import json

import pytest

from mr_importers import JsonLines
from mrcore import UsageError, WrongFormat


def test_default_fields_are_the_keys_of_the_first_lines(imported):
    lines = ['{"a": "x", "b": null}', "nonsense", '{"b": {"c": {"d": true}}, "e.f": {}}']
    result = imported(JsonLines(), lines, ['{"g": null}'])
    assert result.names == ("a", "b.c.d", "e.f", "g")
    assert result.rows == [("x", "", "", ""), ("", "true", "{}", ""), ("", "", "", "")]
    assert not result.notes


def test_later_keys_are_noted_in_bounded_memory(imported):
    lines = ['{"a": {"b": 1}}'] * 1000 + [json.dumps({"a": {f"k{n}": 1}}) for n in range(100)]
    result = imported(JsonLines(), lines)
    assert result.names == ("a.b",)
    assert "'a.k0'" in next(iter(result.notes))
    assert (len(result.notes), result.notes.total()) == (21, 100)


@pytest.mark.parametrize("fields", ["a, b.c,b.c.1,z", ["a", "b.c", "b.c.1", "z"]])
def test_chosen_fields(imported, fields):
    result = imported(JsonLines(fields), ['{"a": {"é": "\\""}, "b": {"c": [null, 1.50]}, "d": 1}'])
    assert result.rows == [('{"é":"\\""}', "[null,1.50]", "1.50", "")]
    assert result.notes == {"the key 'z' is absent, so its field is empty": 1}


@pytest.mark.parametrize("number", ["0.10", "1E400", "-0", "9" * 5000, "NaN"])
def test_numbers_keep_their_text(imported, number):
    assert imported(JsonLines(), [f'{{"a": {number}}}']).rows == [(number,)]


def test_half_a_surrogate_pair_can_be_written(imported):
    result = imported(JsonLines(), [r'{"a": "\ud83d", "b": "\ud83d\ude00", "\ud83d": 1}'])
    assert result.rows == [("\ufffd", "😀")]
    assert len(result.notes) == 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("[1]", "expected a JSON object"),
        ('{"a": 1}{"a": 2}', "Extra data"),
        ('{"a": "b', "column 7"),
        ('{"a":' * 100_000, "nested too deeply"),
        ('Mar  3 10:15:30 web1 app: {"a": 1}', "--strip-syslog"),
    ],
    ids=range(5),
)
def test_rejects(imported, line, reason):
    assert reason in imported(JsonLines("a"), [line]).rejects[0]


def test_strip_syslog(imported):
    result = imported(JsonLines(strip_syslog=True), ['Mar  3 10:15:30 web1 app: {"a": 1}'])
    assert result.rows == [("1",)]


def test_nginx_with_json_escapes(imported, data):
    result = imported(JsonLines(), data / "nginx-escape-json.log")
    assert (len(result.records), result.rejects) == (45, [])
    assert {"caf\udce9", "a\tb", 'a" "b'} < set(result.column("ua"))
    assert "/auth/" in result.column("path")


def test_nginx_with_default_escapes_gets_the_hint(imported, data):
    result = imported(JsonLines(), data / "nginx-json-default-escape.log")
    assert len(result.rejects) == 20
    assert all("escape=json" in reason for reason in result.rejects)


@pytest.mark.parametrize(
    ("text", "cause"),
    [('[\n{"a": 1},\n]', "jq -c"), ('{"a": 1}\r{"a": 2}', "CR alone"), ("a b", "JSON object")],
)
def test_a_file_with_no_object_is_refused(imported, text, cause):
    with pytest.raises(WrongFormat, match=cause):
        imported(JsonLines(), text)


def test_too_many_keys(imported):
    with pytest.raises(WrongFormat, match="--fields"):
        imported(JsonLines(), [json.dumps(dict.fromkeys(range(1001), 1))])


@pytest.mark.parametrize("fields", ["a,a", "a,,b", "a\tb", 5, [1]])
def test_bad_fields(fields):
    with pytest.raises(UsageError, match="fields must be"):
        JsonLines(fields)
