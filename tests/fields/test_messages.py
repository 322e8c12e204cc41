"""The fields level, severity, message and pattern."""

import pytest

from mr_fields.patterns import pattern_of
from mr_predefined import PickMap
from mrcore import Job
from mrcore.testing import run_job


def field(name, record):
    ((value,),) = run_job(Job(mapper=PickMap(name)), [record])
    return value


@pytest.mark.parametrize(
    ("key", "level", "severity"),
    [
        *(("level", name, "err") for name in ("ERROR", "error", "E", "SEVERE", "50", "[Error]")),
        ("level", "LOG", "info"),
        ("level", "FATAL", "crit"),
        ("level", "PANIC", "emerg"),
        ("level", "DEBUG2", "debug"),
        ("level", "INFO+2", "info"),
        ("level", "50.0", "err"),
        ("level", "35", "info"),
        ("level", "gold", ""),
        ("level", "400", ""),
        ("Level", "Warning", "warning"),
        ("PRIORITY", "3", "err"),
        ("levelno", "50", "crit"),
        ("severityNumber", "17", "err"),
        ("severityNumber", "SEVERITY_NUMBER_WARN2", "warning"),
        ("severityNumber", "0", ""),
    ],
)
def test_severity(key, level, severity):
    assert field("severity", {key: level}) == severity


def test_the_first_key_with_a_value_gives_the_message():
    assert field("severity", {"level": "40", "asctime": "x"}) == "err"
    assert field("severity", {"level": "WARN", "asctime": "x"}) == "warning"
    assert field("message", {"msg": "", "textPayload": "b"}) == "b"
    assert field("message", {"msg": "a", "textPayload": "b"}) == "a"


@pytest.mark.parametrize(
    ("logged", "message"), [("[99,97,102,195,169]", "café"), ("[300]", "[300]"), ("[a]", "[a]")]
)
def test_journalds_array_of_bytes(logged, message):
    assert field("message", {"MESSAGE": logged}) == message


@pytest.mark.parametrize(
    ("message", "pattern"),
    [
        ("order 1001 sent to 192.0.2.1", "order * sent to *"),
        ("cache cleared\n  at line 3", "cache cleared"),
        ("took 1.5s, offset -3.", "took *, offset *."),
        ("user=ann@example.com id:42 from fe80::abcd:1", "user=* id:* from *"),
        ("GET /cart?id=a&b=c failed", "GET * failed"),
        (r"cannot open C:\new\a.txt: denied", "cannot open *: denied"),
        ("see https://example.com/a (db.example.com)", "see * (*)"),
        ("java.io.IOException: I/O error", "java.io.IOException: I/O error"),
        ("psycopg2.OperationalError: db2 is down", "psycopg2.OperationalError: * is down"),
        ("delete blk_1 blk_-2, blk_3 now", "delete * now"),
        ("login at Fri Jun 17 07:07:00 2005", "login at *"),
        ("stored 3.1 KB in 550e8400-e29b-41d4-a716-446655440000", "stored * in *"),
        ("", ""),
    ],
)
def test_pattern(message, pattern):
    assert pattern_of(message) == pattern
