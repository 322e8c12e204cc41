import pytest

from mr_importers import Regex
from mrcore import UsageError


def test_named_groups_are_the_fields(imported):
    importer = Regex(r"(?P<level>[A-Z]+)(\[(?P<pid>\d+)\])?: (?P<request>.*)")
    result = imported(importer, ["10:15 INFO[7]: GET /a HTTP/1.1", "WARN: -", "nothing"])
    assert result.rows == [("INFO", "7", "GET /a HTTP/1.1"), ("WARN", "", "-")]
    assert result.column("path") == ["/a", ""]
    assert result.rejects == ["the pattern does not match"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(a", "bad pattern"), ("(a)", "names no field"), ("(?<a>b)", r"\(\?P<name>")],
)
def test_bad_patterns(pattern, message):
    with pytest.raises(UsageError, match=message):
        Regex(pattern)
