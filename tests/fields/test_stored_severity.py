"""A log that stores `severity` keeps its own words, which a question over several logs is told."""

import pytest

from mr_explore import summarize
from support import write

GOOGLE = '{"timestamp": "2024-03-01T10:00:00Z", "severity": "ERROR", "textPayload": "a"}\n'
OTHERS = {
    "app.log": "2024-03-01 10:00:01,000 ERROR no connection\n" * 2,
    "pino.json": '{"time": 1709287200000, "level": 50, "msg": "b"}\n' * 2,
    "messages": "<11>Mar  1 10:00:00 web1 shop: no connection\n" * 2,
}


@pytest.mark.parametrize("other", OTHERS)
def test_the_file_that_stores_it_is_named(other, capsys):
    write("google.json", GOOGLE)
    write(other, OTHERS[other])
    assert len(summarize(["google.json", other], by="file", where="severity=err").records) == 1
    assert "'severity' has the log's own words in google.json," in capsys.readouterr().err


def test_logs_that_all_derive_it_get_no_warning(capsys):
    for name, text in OTHERS.items():
        write(name, text)
    assert len(summarize(list(OTHERS), by="file", where="severity=err").records) == 3
    assert "own words" not in capsys.readouterr().err
