"""The backslash escapes and the quotes that web servers write."""

import re

from mr_fields import unescape as unescape


def hide_escaped_quotes(line: str) -> str:
    """Give a line of the same length in which every quote left is a delimiter.

    A pattern that steps over escapes itself would need memory for each one.
    """
    return line.replace("\\\\", "__").replace('\\"', "__") if "\\" in line else line


def single_spaced(line: str) -> str:
    """Make each run of spaces and TABs outside quotes one space."""
    pieces = line.strip(" \t").split('"')
    pieces[::2] = [re.sub("[ \t]+", " ", outside) for outside in pieces[::2]]
    return '"'.join(pieces)


def unescape_setting(text: str) -> str:
    """Decode a string of Apache's or nginx's configuration."""
    controls = {"t": "\t", "n": "\n", "r": "\r"}
    return re.sub(r"""\\(["'\\tnr])""", lambda escape: controls.get(escape[1], escape[1]), text)
