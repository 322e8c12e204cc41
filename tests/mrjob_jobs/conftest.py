import gzip
from pathlib import Path

import pytest

from support import write

JOBS = Path(__file__).with_name("jobs")


@pytest.fixture
def texts():
    """Files with what text can hold: blank lines, TABs, CRLF, Latin-1, no last LF, nothing."""
    return [
        write(
            "in/b.txt", b"the whale and the ship\n\nup\tdown\tthe \\n whale\r\ncaf\xc3\xa9 \x01a\n"
        ),
        write("in/a.txt", b'a "whale", a b\ncaf\xe9 au lait\nup\tabove\nup\nthe end'),
        write("in/c.txt.gz", gzip.compress(b"one more whale\n")),
        write("in/d.txt", b""),
    ]
