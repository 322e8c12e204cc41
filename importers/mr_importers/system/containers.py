"""What Docker, Kubernetes and Compose put around the lines that a container writes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from io import StringIO
from itertools import islice
from typing import NamedTuple

from mr_fields import ISO_TIMESTAMP
from mr_importers.sampling import Sample
from mr_importers.system.syslog_header import is_cri
from mrcore import Importer, LinePattern, Unparsable, WrongFormat, decode
from mrcore.model.block_parsing import BlockParser, Entries, EntryParser, entries_of
from mrcore.model.capabilities import capability

_LONGEST_LINE = 16 << 20
_STREAMS = ("stdout", "stderr")
_decode_json = json.JSONDecoder(strict=False).decode
# On a terminal, Compose colours its prefix, and erases the line that it writes on.
_COLOUR = r"(?:\r?\x1b\[[0-9;]{0,12}[mKG]\r?){0,4}"
# With --timestamps, Docker's own timestamp has all nine decimals.
_COMPOSE = (
    rf"{_COLOUR}(\w[\w.-]{{0,254}}) {{1,255}}\|{_COLOUR}(?: |$){_COLOUR}"
    r"(?:(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z)(?: |$))?"
)
_COMPOSE_STATUS = rf"Attaching to |{_COLOUR}\w[\w.-]{{0,254}} exited with code \d|\x1b\[0m$"

# The kubelet writes all nine decimals, and the offset of its node's zone.
_KUBELET_TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d)"
_KUBECTL = (
    r"(?:\[pod/([\w.-]{1,253})/([\w.-]{1,253})\](?: |$)|)"
    rf"(?:({_KUBELET_TIMESTAMP})(?: |$)|)"
)
# JSON, key=value pairs, or a line with a time of its own.
_HAS_A_FORMAT = r"\{|[\w.]{1,40}=|.{0,80}\d\d:\d\d:\d\d"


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

    def parse(self, line: str) -> Sequence[str]:
        """Read a line that is not in parts. Only block parsers need this, for a line they leave."""
        timestamp, stream, text, _ = self._part(line)
        return timestamp, stream, text.removesuffix("\r")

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
                    self.inside_record = True
                    continue
                timestamp, text = timestamps.pop(stream), begun.pop(stream).getvalue()
                self.inside_record = bool(timestamps)
            # A container with a terminal ends its lines in CR LF.
            yield timestamp, stream, text.removesuffix("\r")
        for stream, timestamp in timestamps.items():
            yield self._unfinished((timestamp, stream, begun[stream].getvalue()))

    def entry_parser(self, wanted: Sequence[int]) -> EntryParser | None:
        """Return a parser of the blocks in which no line is in parts."""
        offer = capability(self, "block_parser", ("parse", "read"))
        parser = offer(range(len(self.fields))) if offer else None
        if parser is None or self.names != self.fields:
            return None

        def parse_entries(block: bytes) -> Entries | None:
            found = None if b"\r" in block else parser(block)
            return entries_of(block.split(b"\n")[:-1], found, wanted) if found else None

        return parse_entries

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Cut a file where neither stream is inside a long line."""
        is_whole = dict.fromkeys(_STREAMS, True)
        for block in before:
            for stream in _STREAMS:
                part = self._last_part(block, stream)
                if part:
                    is_whole[stream] = part.is_last
        lines = (line for block in after for line in block.split(b"\n")[:-1])
        for passed, line in enumerate(lines):
            if all(is_whole.values()):
                return passed, ()
            with suppress(Unparsable):
                part = self._part(decode(line))
                is_whole[part.stream] = part.is_last
        return None

    def _last_part(self, block: bytes, stream: str) -> _Part | None:
        """Return the last part in a block that was written to this stream."""
        start = len(block)
        while (found := block.rfind(stream.encode(), 0, start)) >= 0:
            start = block.rfind(b"\n", 0, found) + 1
            with suppress(Unparsable):
                part = self._part(decode(block[start:].partition(b"\n")[0]))
                if part.stream == stream:
                    return part
        return None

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

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        from mr_importers.system.docker_blocks import parse_block

        return partial(parse_block, wanted)

    def unwrap_block(self, block: bytes, with_time: bool) -> tuple[bytes, Sequence[str]] | None:
        """Take the wrapper off a block. Its lines have their ends, so they need only be joined."""
        from mr_importers.system.docker_blocks import unwrap_block

        return unwrap_block(block, with_time)

    def _part(self, line: str) -> _Part:
        try:
            data = _decode_json(line)
            text, stream, timestamp = data["log"], data["stream"], data["time"]
            if stream not in _STREAMS or {type(text), type(timestamp)} != {str}:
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

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        whole = LinePattern(rf"({ISO_TIMESTAMP}) (stdout|stderr) F(?: |$)(.*)", re.ASCII)
        parser = whole.block_parser(wanted)

        def parse(block: bytes) -> Sequence[Sequence[str | None]] | None:
            # The line that is declined may be a part, which changes what those after it mean.
            columns = parser(block)
            return None if columns is None or None in columns[0] else columns

        return parse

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
    line_pattern = LinePattern(f"{_COMPOSE}(.*)", re.ASCII)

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


class Kubectl(Importer):
    """The output of "kubectl logs" with --prefix, --timestamps or both.

    To read the lines within, give their own format --unwrap kubectl.

    Example: kubectl logs -l app=web --prefix | mr import nginx --unwrap kubectl - -o logs
    """

    name = "kubectl"
    fields = ("pod", "container", "timestamp", "line")
    payload = "line"

    @cached_property
    def _prefix(self) -> re.Pattern[str]:
        return re.compile(_KUBECTL, re.ASCII)

    def parse(self, line: str) -> Sequence[str]:
        prefix = self._prefix.match(line)
        if not prefix or not prefix.end():
            raise Unparsable("expected kubectl's [pod/NAME/CONTAINER], its timestamp, or both")
        return (*prefix.groups(""), line[prefix.end() :])

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        parser = LinePattern(f"{_KUBECTL}(.*)", re.ASCII).block_parser(wanted)
        bare_line = re.compile(rf"\n(?!(?=.){_KUBECTL}(?<!\n)|\Z)".encode())
        return lambda block: None if bare_line.search(b"\n" + block) else parser(block)

    def certainty_for(self, sample: Sample) -> int:
        """Take a timestamp for kubectl's only if the rest is a log line without it."""
        prefixes = [prefix for prefix in map(self._prefix.match, sample.lines) if prefix]
        likely = sum(
            bool(prefix[1] or re.match(_HAS_A_FORMAT, prefix.string[prefix.end() :]))
            for prefix in prefixes
            if prefix.end() and not is_cri(prefix.string)
        )
        return self.certainty if 2 * likely > len(prefixes) else 0
