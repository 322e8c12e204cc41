"""What Docker, Kubernetes and Compose put around the lines that a container writes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from io import StringIO
from itertools import islice
from typing import NamedTuple

from mr_fields import ISO_TIMESTAMP
from mrcore import Importer, Unparsable, WrongFormat

_LONGEST_LINE = 16 << 20
# On a terminal, Compose colours its prefix, and erases the line that it writes on.
_COLOUR = r"(?:\r?\x1b\[[0-9;]{0,12}[mKG]\r?){0,4}"
# With --timestamps, Docker's own timestamp has all nine decimals.
_COMPOSE = (
    rf"{_COLOUR}(\w[\w.-]{{0,254}}) {{1,255}}\|{_COLOUR}(?: |$){_COLOUR}"
    r"(?:(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z)(?: |$))?"
)
_COMPOSE_STATUS = rf"Attaching to |{_COLOUR}\w[\w.-]{{0,254}} exited with code \d|\x1b\[0m$"


class _Part(NamedTuple):
    """A piece of a container's line, as the runtime logged it."""

    timestamp: str
    stream: str
    text: str
    is_last: bool


class _Runtime(Importer):
    """A runtime cuts long lines into parts, and those of stdout and stderr may alternate."""

    fields = ("timestamp", "stream", "line")
    payload = "line"
    splittable = False
    looks_ahead = False

    def read(self, lines: Iterator[str]) -> Iterator[Sequence[str] | Unparsable | None]:
        timestamps: dict[str, str] = {}
        begun: defaultdict[str, StringIO] = defaultdict(StringIO)
        for line in lines:
            try:
                part = self._part(line) if line else None
            except Unparsable as reason:
                yield reason
                continue
            if part is None:
                yield None
                continue
            timestamp, stream, text, is_last = part
            if stream in timestamps or not is_last:
                timestamps.setdefault(stream, timestamp)
                begun[stream].write(text)
                if begun[stream].tell() > _LONGEST_LINE:
                    raise WrongFormat("partial lines add up to a line of over 16 MB")
                if not is_last:
                    continue
                timestamp, text = timestamps.pop(stream), begun.pop(stream).getvalue()
            # A container with a terminal ends its lines in CR LF.
            yield timestamp, stream, text.removesuffix("\r")
        for stream, timestamp in timestamps.items():
            yield self._unfinished((timestamp, stream, begun[stream].getvalue()))

    def _part(self, line: str) -> _Part:
        raise NotImplementedError

    def _unfinished(self, record: Sequence[str]) -> Sequence[str] | Unparsable:
        """Return what becomes of a line whose last piece never came."""
        return Unparsable("the file ends inside a partial line")


class Docker(_Runtime):
    """Docker's json-file logs, with partial lines joined.

    To read the lines within, give their own format --unwrap docker.

    Example: mr import nginx --unwrap docker /var/lib/docker/containers/*/*-json.log -o logs
    """

    name = "docker"

    def _part(self, line: str) -> _Part:
        try:
            data = json.loads(line, strict=False)
            text, stream, timestamp = data["log"], data["stream"], data["time"]
            if stream not in ("stdout", "stderr") or {type(text), type(timestamp)} != {str}:
                raise ValueError
            (text + timestamp).encode("utf-8", "surrogateescape")
        except (ValueError, TypeError, KeyError, RecursionError):
            raise Unparsable("expected Docker's JSON, with log, stream and time") from None
        if data.keys() - {"log", "stream", "time", "attrs"}:
            # A collector has added keys, which jsonl would keep.
            self.certainty = 1
        return _Part(timestamp, stream, text.removesuffix("\n"), text.endswith("\n"))

    def _unfinished(self, record: Sequence[str]) -> Sequence[str]:
        """Keep it: this is also how Docker logs a container's last line, if that has no end."""
        return record


class Cri(_Runtime):
    """Kubernetes' container logs, as containerd and CRI-O write them, with partial lines joined.

    To read the lines within, give their own format --unwrap cri.

    Example: mr import jsonl --unwrap cri /var/log/pods/shop_*/*/*.log -o logs
    """

    name = "cri"

    @cached_property
    def _header(self) -> re.Pattern[str]:
        # More tags may follow the first, after colons.
        return re.compile(rf"({ISO_TIMESTAMP}) (stdout|stderr) ([PF])(?::[^ ]*)?(?: |$)", re.ASCII)

    def _part(self, line: str) -> _Part:
        if not (header := self._header.match(line)):
            raise Unparsable("expected a CRI header: a timestamp, stdout or stderr, and P or F")
        return _Part(header[1], header[2], line[header.end() :], header[3] == "F")


class Compose(Importer):
    """The output of "docker compose logs", with or without colours and --timestamps.

    To read the lines within, give their own format --unwrap compose.

    Example: docker compose logs web | mr import nginx --unwrap compose - -o logs
    """

    name = "compose"
    fields = ("container", "timestamp", "line")
    payload = "line"

    @cached_property
    def _prefix(self) -> re.Pattern[str]:
        return re.compile(_COMPOSE, re.ASCII)

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        # Tables and the logs of many programs have such a bar too, but no replica's number.
        found = list(filter(None, map(self._prefix.match, islice(lines, 100))))
        if not all(re.fullmatch(r".*[a-z].*[-_]\d+", prefix[1]) for prefix in found):
            unlikely = (p[1] != p[1].lower() or " | " in p.string[p.end() :] for p in found)
            self.certainty = 0 if sum(unlikely) * 2 > len(found) else 1
        return self.fields

    def parse(self, line: str) -> Sequence[str] | None:
        if prefix := self._prefix.match(line):
            return (*prefix.groups(""), line[prefix.end() :])
        if re.match(_COMPOSE_STATUS, line):
            self.note("Compose's own messages were skipped")
            return None
        raise Unparsable("expected a container's name and a bar, as in 'web-1  | '")
