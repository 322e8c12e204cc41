"""Lines of key=value pairs."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from mr_importers.apps.objects import SAMPLE_RECORDS, Objects
from mr_importers.escapes import unescape
from mr_importers.sampling import first_lines
from mr_importers.system.syslog_header import has_syslog_tag
from mrcore import Unparsable, format_option
from mrcore.model.block_parsing import BlockParser

# Stand-ins for an escaped backslash and quote. No decoded file holds these surrogates.
_BACKSLASH, _QUOTE = "\ud800", "\ud801"
_CODE_POINT = r"\\(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|U(000[1-9a-fA-F][0-9a-fA-F]{4}))"

# One word after the value of these is more likely the rest of a sentence than a flag.
_TEXT_KEYS = ("msg", "message", "err", "error", "reason", "event", "desc", "description", "text")
_BARE_WORDS = (
    "bare words follow an unquoted value, which was cut at its first space: "
    'each of them was read as a key with the value "true"'
)


@cache
def _pairs() -> re.Pattern[str]:
    """Return the pattern of a key, its sign and its value, or else of the rest of the line."""
    return re.compile(
        r'([^\s="]+)(?:(=)(?:"([^"]*)"|(?!")(\S*)))?(?!\S)|(\S.*)', re.ASCII | re.DOTALL
    )


class Logfmt(Objects):
    """Lines of key=value pairs, as Go programs and Heroku write.

    By default the fields are the keys in the first 1,000 lines of each file. A value with spaces
    is in quotes, and a key alone is "true".

    Example: mr import logfmt app.log -o logs
    """

    name = "logfmt"

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        sample = first_lines(lines, SAMPLE_RECORDS)
        names = super().field_names(iter(sample))
        self.has_unseen_keys = next(lines, None) is not None
        # Settings and URLs have a sign too.
        has_pairs = any(" " in line.strip() and line.count("=") > 1 for line in sample)
        if not (has_pairs and all(re.fullmatch(r"[\w@#./:\[\]-]+", name) for name in names)):
            self.certainty = 0
        return names

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        if type(self)._load is not Logfmt._load:
            return None
        from mr_importers.apps.logfmt_blocks import LogfmtBlockParser

        return LogfmtBlockParser(self.names, wanted, chosen=bool(self.fields))

    def _load(self, line: str) -> dict[str, Any]:
        """Return the keys and values of a line."""
        escaped = "\\" in line
        plain = line.replace("\\\\", _BACKSLASH).replace('\\"', _QUOTE) if escaped else line
        data: dict[str, Any] = {}
        pairs = alone = 0
        # The key of an unquoted value, and the number of words with no value that have followed it.
        unquoted_key, words = "", 0
        for match in _pairs().finditer(plain):
            key, sign, quoted, bare, rest = match.groups()
            if rest or not (sign or (pairs and key.isidentifier())):
                raise Unparsable(_reason(line, rest or key))
            if not sign:
                data[key] = "true"
                alone += 1
            elif escaped:
                data[_restored(key)] = _restored(bare) if quoted is None else _unquoted(quoted)
            else:
                data[key] = bare if quoted is None else quoted
            pairs += bool(sign)
            if sign:
                unquoted_key, words = (key if bare else ""), 0
            elif unquoted_key:
                words += 1
                if words == (1 if unquoted_key.lower() in _TEXT_KEYS else 2):
                    self.note(_BARE_WORDS)
        if alone > pairs or not pairs:
            raise Unparsable("expected key=value pairs, but most words have no value")
        if len(data) < pairs + alone:
            self.note("of a key that a line repeats, the last value was kept")
        return data


def _reason(line: str, stray: str) -> str:
    if has_syslog_tag(line):
        return f"the line has a syslog header: add {format_option('logfmt', unwrap='syslog')}"
    if '"' in stray:
        return "expected key=value pairs, but a quote is stray or not closed"
    return "expected key=value pairs"


def _restored(text: str) -> str:
    return text.replace(_BACKSLASH, "\\\\").replace(_QUOTE, '\\"')


def _unquoted(text: str) -> str:
    """Decode the escapes of Go's strings."""
    if "\\" in text:
        text = re.sub(_CODE_POINT, lambda code: _character(int(code[1] or code[2], 16)), text)
    return unescape(_restored(text))


def _character(code: int) -> str:
    return _BACKSLASH if chr(code) == "\\" else chr(code)
