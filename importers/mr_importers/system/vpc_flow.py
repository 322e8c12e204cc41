"""Amazon VPC flow logs."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from mr_importers.columns import Columns
from mr_importers.multiline import lines_in
from mrcore import Derived, Importer, LinePattern, Unparsable
from mrcore.model.block_parsing import BlockParser

_DEFAULT = (
    *("version", "account_id", "interface_id", "srcaddr", "dstaddr", "srcport", "dstport"),
    *("protocol", "packets", "bytes", "start", "end", "action", "log_status"),
)
_DEFAULT_LINE = r"\d \w+ \S+ \S+ \S+(?: (?:\d+|-)){5} \d{10} \d{10} (?:ACCEPT|REJECT|-) [A-Z]+"
# Every record has a number or an address, and no header has.
_HEADER = r"(?=.*\b(?:srcaddr|dstaddr|interface-id|log-status)\b)[a-z][a-z_ -]+"


def _header_of(line: str) -> tuple[str, ...] | None:
    return tuple(line.replace("-", "_").split()) if re.fullmatch(_HEADER, line) else None


class AwsVpcFlow(Importer):
    """Amazon VPC flow logs: the fields that the header names, or those of version 2.

    Names have "_" in place of "-". A record's time is its start, and its ip is srcaddr.

    Example: mr import aws-vpc-flow AWSLogs/ -o flows
    """

    name = "aws-vpc-flow"
    derived = (
        Derived("timestamp", ("start",), str, alias=True),
        Derived("ip", ("srcaddr",), str, alias=True),
    )
    splittable = False

    @cached_property
    def _header(self) -> tuple[str, ...] | None:
        """The names in the latest header, if there was one."""
        return self.split_state  # type: ignore[no-any-return]

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self._header or _DEFAULT, self.names)

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        first = next(filter(None, islice(lines, 100)), "")
        return (_header_of(first) or _DEFAULT) if first else ()

    def parse(self, line: str) -> Sequence[str] | None:
        if header := _header_of(line):
            self._header, self._columns = header, Columns(header, self.names)
            return None
        cells = line.split()
        if not (self._header or re.fullmatch(_DEFAULT_LINE, " ".join(cells))):
            raise Unparsable("expected a header, or the 14 fields of a version 2 flow log")
        if len(cells) != self._columns.width:
            raise Unparsable(f"expected {self._columns.width} fields, found {len(cells)}")
        if self._columns.dropped:
            self.note(self._columns.dropped_note)
        return self._columns.arrange(cells)

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        cells = " ".join([r"(\S+)"] * len(self.names))
        under_header = LinePattern(cells, within_line=True).block_parser(wanted)
        default = LinePattern(f"(?={_DEFAULT_LINE}$){cells}", within_line=True).block_parser(wanted)

        def parse_block(block: bytes) -> Sequence[Sequence[str | None]] | None:
            if (self._header or _DEFAULT) != self.names or _headers_in(block):
                return None
            return under_header(block) if self._header else default(block)

        return parse_block

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Cut at any line. The state is the latest header."""
        for block in before:
            for header in _headers_in(block):
                self._header = header
        return 0, self._header


def _headers_in(block: bytes) -> list[tuple[str, ...]]:
    wordy = re.findall(rb"\n([a-z][a-z_ -]+)(?=\n)", b"\n" + block)
    return list(filter(None, map(_header_of, lines_in(wordy))))
