"""HAProxy's HTTP, HTTPS and TCP logs, and its log-format language.

No field of open length can hold the character that ends it, so a line is read in linear time.
"""

import io
import re
import shlex
from collections.abc import Sequence
from functools import cached_property
from itertools import compress, count

import attrs

from mr_fields import ISO_TIMESTAMP
from mr_importers.columns import field_list
from mr_importers.sampling import Sample, StatusMessage
from mr_importers.system.syslog_header import FIELDS as SYSLOG_FIELDS
from mr_importers.system.syslog_header import USUAL_HEADER, without_syslog_header
from mr_importers.web.vocabulary import identifier, request_header_field
from mrcore import Importer, LinePattern, Unparsable, UsageError, format_option, unique_names
from mrcore.model.block_parsing import BlockParser, declined_lines

# A number. -1 stands for a phase that was never reached, and + marks a count still growing.
_N = r"(?:-1?|\+?(\d{1,20}))"
_TIMESTAMP = r"\d\d/[A-Z][a-z][a-z]/\d{4}:\d\d:\d\d:\d\d(?:\.\d{3})?"

_NUMBERS = {
    "TR": "request_ms",
    "Tw": "queue_ms",
    "Tc": "connect_ms",
    "Tr": "upstream_duration_ms",
    "Ta": "duration_ms",
    "Tt": "total_ms",
    "Th": "handshake_ms",
    "Ti": "idle_ms",
    "Tq": "wait_ms",
    "Td": "transfer_ms",
    "Tu": "user_ms",
    "Ts": "epoch",
    "ms": "milliseconds",
    "ST": "status",
    "B": "result_size",
    "U": "bytes_received",
    "rc": "retries",
    "pid": "pid",
    "cp": "client_port",
    "fp": "port",
    "bp": "source_port",
    "sp": "upstream_port",
    "ac": "process_connections",
    "fc": "frontend_connections",
    "bc": "backend_connections",
    "sc": "server_connections",
    "sq": "server_queue",
    "bq": "backend_queue",
    "lc": "log_count",
    "rt": "request_count",
}
_ADDRESSES = {"ci": "ip", "fi": "server_ip", "bi": "source_ip", "si": "upstream_ip"}
_WORDS = {
    "f": "frontend",
    "ft": "frontend",
    "b": "backend",
    "s": "server",
    "H": "hostname",
    "HM": "method",
    "HU": "uri",
    "HP": "uri_path",
    "HPO": "uri_path",
    "HV": "protocol",
    "HQ": "query_string",
    "CC": "request_cookie",
    "CS": "response_cookie",
    "ID": "request_id",
    "sslc": "ssl_cipher",
    "sslv": "ssl_protocol",
}
_BRACED = {"hr": "request_headers", "hs": "response_headers"}
_TIMESTAMP_VARIABLES = ("t", "tr", "T", "Tl", "trg", "trl")
# HAProxy 2.7 and later define these.
_HTTP_LOG_FORMAT = (
    "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc "
    "%ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r"
)
_BUILT_IN = {
    "HTTP": _HTTP_LOG_FORMAT,
    "HTTPS": f"{_HTTP_LOG_FORMAT} %[fc_err]/%[ssl_fc_err,hex]/%[ssl_c_err]/%[ssl_c_ca_err]/"
    "%[ssl_fc_is_resumed] %[ssl_fc_sni]/%sslv/%sslc",
    "TCP": "%ci:%cp [%t] %ft %b/%s %Tw/%Tc/%Tt %B %ts %ac/%fc/%bc/%sc/%rc %sq/%bq",
}
_VARIABLE = r"%(?:\{([^}]*)\})?(%|\[[^\]]*\]|[A-Za-z]+)"
_WAY_OUT = "the format regex reads such lines"

_FIELDS = (
    *("ip", "client_port", "dt_tm", "frontend", "backend", "server"),
    *("request_ms", "queue_ms", "connect_ms", "upstream_duration_ms", "duration_ms"),
    *("status", "result_size", "request_cookie", "response_cookie", "termination_state"),
    *("process_connections", "frontend_connections", "backend_connections", "server_connections"),
    *("retries", "server_queue", "backend_queue", "request_headers", "response_headers"),
    *("request", "ssl_server_name", "ssl_protocol", "ssl_cipher"),
)

_TAG = r"(?:<\d{1,3}>)?(?:[\w.-]{1,64}\[\d{1,10}\]: )?"
_AFTER_ADDRESS = rf":(\d{{1,5}}) \[({_TIMESTAMP})\] ([^ ]+) ([^ /]+)/([^ ]+) "
_START = rf"{_TAG}([^ ]{{1,64}}){_AFTER_ADDRESS}"
_COUNTS = f" {_N}/{_N}/{_N}/{_N}/{_N} {_N}/{_N}"
_HTTP_NUMBERS = rf"{_N}/{_N}/{_N}/{_N}/{_N} {_N} {_N} ([^ ]+) ([^ ]+) ([\w-]{{4}}){_COUNTS}"
_HTTP_LINE = (
    rf"{_START}{_HTTP_NUMBERS}"
    r'(?: \{([^}]*)\})?(?: \{([^}]*)\})? "([^"]*)(?:"|(?P<cut>)\Z)'
    r"(?: (?:[\w-]+/){4}[\w-]+ ([^ /]+)/([^ /]+)/([^ /]+)(?![^ ]))?"
)
# The commonest of those lines, in which no group is empty.
_USUAL_START = rf"(?:{USUAL_HEADER}|haproxy\[\d{{1,10}}\]: |)([\da-f.:]{{1,45}}){_AFTER_ADDRESS}"
_USUAL_HTTP_LINE = (
    rf'{_USUAL_START}{_HTTP_NUMBERS}(?: \{{([^}}]+)\}})?(?: \{{([^}}]+)\}})? "([^"]+)"'
    r"(?: (?:[\w-]+/){4}[\w-]+ ([^ /]+)/([^ /]+)/([^ /]+))?"
)
# The empty groups stand for what only HTTP has.
_TCP_NUMBERS = rf"(){_N}/{_N}/(){_N} (){_N} ()()([\w-]{{2}}){_COUNTS}" + "()" * 3
_TCP_LINE = _START + _TCP_NUMBERS
_USUAL_TCP_LINE = _USUAL_START + _TCP_NUMBERS + "()" * 3
# The usual syslog header, or the start of a line that cannot have one.
_USUAL_HEADER_OR_NONE = rf"(?:{USUAL_HEADER}(?! )|(?!<|1 |[A-Z][a-z][a-z] |{ISO_TIMESTAMP}))"

_LOG_FORMAT = format_option("haproxy", log_format=...)
# What HAProxy logs among its requests: its start and stop, health checks and failed handshakes.
_STATUS_MESSAGE = (
    rf"{_TAG}(?:Proxy \S+ (?:started|stopped)"
    r"|(?:Stopping|Pausing|Enabling) (?:frontend|backend|proxy) "
    r"|(?:Backup )?Server \S+/\S+ |Health check for |(?:backend|proxy) \S+ has no server"
    r"|\[(?:NOTICE|WARNING|ALERT)\] |Connect from \S+ to "
    rf"|\S+:\d+ \[{_TIMESTAMP}\] \S+/\S+: )"
)


@attrs.define(slots=False)
class HAProxy(Importer):
    """HAProxy's logs from option httplog, httpslog or tcplog, or from a log-format.

    Lines may have a syslog header. Timers are in milliseconds, and one that HAProxy logs as -1 is
    "-". Its usual timestamps name no zone.

    Example: mr import haproxy --captures Host,User-Agent --timezone UTC haproxy.log -o logs
    """

    name = "haproxy"
    _has_status_messages = False

    captures: tuple[str, ...] = attrs.field(
        default=(),
        converter=field_list,
        metadata={"help": "The captured request headers, in order, to be fields: Host,User-Agent."},
    )
    log_format: str = attrs.field(
        default="",
        kw_only=True,
        converter=str,
        metadata={"help": "The log-format line from the configuration, if it has one."},
    )

    def __attrs_post_init__(self) -> None:
        names: Sequence[str] = _FIELDS
        if self.log_format:
            names, pattern = read_log_format(self.log_format)
            self._own = re.compile(f"{_TAG}{pattern} ?", re.ASCII)
        if self.captures and "request_headers" not in names:
            raise UsageError("the captures name the parts of %hr, which the log format lacks")
        headers = (request_header_field(name) for name in self.captures)
        self.fields = unique_names([*names, *("host" if h == "http_host" else h for h in headers)])

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern, re.ASCII) for pattern in (_HTTP_LINE, _TCP_LINE)]

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        if self.names != tuple(self.fields):
            return None
        parser_of = self._log_format_parser if self.log_format else _option_parser
        if not self.captures:
            return parser_of(wanted)
        width, at = len(self.fields) - len(self.captures), self.fields.index("request_headers")
        own = sorted({at, *(position for position in wanted if position < width)})
        parser = parser_of(own)

        def with_captures(block: bytes) -> list[Sequence[str | None]]:
            columns = dict(zip(own, parser(block) or (), strict=True))
            captured: dict[str | None, Sequence[str | None]] = {}
            for headers in set(columns[at]):
                try:
                    captured[headers] = self._captured(headers or "")
                except Unparsable:
                    captured[headers] = [None] * len(self.captures)
            rows = list(map(captured.__getitem__, columns[at]))
            columns.update(enumerate(zip(*rows, strict=True), width))
            first = list(columns[wanted[0]])
            for index in (*declined_lines(columns[own[0]]), *declined_lines(columns[width])):
                first[index] = None
            return [first, *(columns[position] for position in wanted[1:])]

        return with_captures

    def _log_format_parser(self, wanted: Sequence[int]) -> BlockParser:
        pattern = (_USUAL_HEADER_OR_NONE + self._own.pattern).replace("[^", r"[^\n")
        parser = LinePattern(pattern, re.ASCII, within_line=True).block_parser(wanted)
        _, variables = _variables(_format_string(self.log_format))
        optional = {*_NUMBERS, *_TIMESTAMP_VARIABLES, *_BRACED}
        is_dashed = [variables[position][0] in optional for position in wanted]

        def parse_block(block: bytes) -> list[list[str | None]]:
            columns = list(map(list, parser(block) or ()))
            for index in compress(count(), is_dashed):
                if "" in columns[index]:
                    columns[index] = ["-" if text == "" else text for text in columns[index]]
            # Only empty braces give such a field an empty text.
            if any(is_dashed) and b"{}" in block:
                for index, line in enumerate(block.split(b"\n")):
                    if b"{}" in line:
                        columns[0][index] = None
            return columns

        return parse_block

    def parse(self, line: str) -> Sequence[str]:
        line = without_syslog_header(line)
        values = self._from_log_format(line) if self.log_format else self._from_option(line)
        if self.captures:
            values += self._captured(values[self.fields.index("request_headers")])
        return values

    def certainty_for(self, sample: Sample) -> int:
        """Leave a file with other messages to syslog, if the question is about syslog's fields."""
        asks_for_syslog = any(field in sample.fields for field in SYSLOG_FIELDS)
        return 0 if self._has_status_messages and asks_for_syslog else self.certainty

    def _from_log_format(self, line: str) -> list[str]:
        if not (match := self._own.fullmatch(line)):
            raise Unparsable(f"the line does not fit {_LOG_FORMAT}")
        return list(match.groups("-"))

    def _from_option(self, line: str) -> list[str]:
        """Read a line of option httplog, httpslog or tcplog."""
        http, tcp = self._patterns
        if match := http.match(line):
            values = list(match.groups("-"))
            if not values.pop(http.groupindex["cut"] - 1):
                self.note("requests were cut short: HAProxy's `log ... len` sets a line's length")
        elif match := tcp.match(line):
            values = [text or "-" for text in match.groups()] + ["-"] * 3
        elif re.match(_STATUS_MESSAGE, line):
            self._has_status_messages = True
            raise StatusMessage("the line is one of HAProxy's own messages, and no request")
        else:
            raise Unparsable(
                "expected a client, a [time], a frontend, a backend/server and timers; "
                f"if HAProxy has a log-format, give it as {_LOG_FORMAT}"
            )
        if rest := line[match.end() :].rstrip(" "):
            if rest[0] != " " or re.search(rf" \[{_TIMESTAMP}\] ", rest):
                raise Unparsable("stray text after the last field, or a line end was lost")
            self.note(f"fields after the usual ones were dropped; {_LOG_FORMAT} can name them")
        return values

    def _captured(self, headers: str) -> list[str]:
        values = [""] * len(self.captures) if headers == "-" else headers.split("|")
        if len(values) != len(self.captures):
            raise Unparsable(
                f"the line has {len(values)} captured headers, "
                f"but {format_option('haproxy', captures=...)} names {len(self.captures)}"
            )
        return [value or "-" for value in values]


def _option_parser(wanted: Sequence[int]) -> BlockParser:
    """Return a parser of HTTP and TCP lines, which tries the commoner kind first."""
    patterns = (_USUAL_HTTP_LINE, _USUAL_TCP_LINE)
    parsers = [LinePattern(each, re.ASCII, missing="-").block_parser(wanted) for each in patterns]

    def parse_block(block: bytes) -> list[list[str | None]]:
        columns = list(map(list, parsers[0](block) or ()))
        if declined := declined_lines(columns[0]):
            lines = io.BytesIO(block).readlines()
            others = parsers[1](b"".join(map(lines.__getitem__, declined))) or ()
            for column, values in zip(columns, others, strict=True):
                for index, value in zip(declined, values, strict=True):
                    column[index] = value
            if 2 * len(declined) > len(lines):
                parsers.reverse()
        return columns

    return parse_block


def read_log_format(pasted: str) -> tuple[list[str], str]:
    """Give the names of a log-format's fields, and a pattern with a group for each."""
    pattern, variables = _variables(_format_string(pasted))
    if not variables:
        raise UsageError(f"the log format {pasted!r} has no %variable")
    names = []
    for place, (variable, quoted, literal) in enumerate(variables, 1):
        is_last = place == len(variables)
        if not (literal or is_last):
            raise UsageError(f"nothing marks where %{variable} ends; {_WAY_OUT}")
        name, shape = _field(variable, quoted, literal[:1])
        names.append(name)
        if variable not in _BRACED:
            pattern += shape + re.escape(literal)
        elif pattern.endswith(r"\ ") and literal[:1] in " ":
            # With nothing captured, HAProxy writes nothing, and merges the spaces.
            pattern = pattern.removesuffix(r"\ ") + f"(?: {shape})?{re.escape(literal)}"
        else:
            pattern += f"(?:{shape})?{re.escape(literal)}"
    if "total_ms" in names and "duration_ms" not in names:
        names[names.index("total_ms")] = "duration_ms"
    return names, pattern


def _variables(format: str) -> tuple[str, list[tuple[str, bool, str]]]:
    """Return a pattern for the first text, and each variable with its +Q and the text after it."""
    first, *pieces = re.split(_VARIABLE, format)
    literals, variables = [first], []
    by_default = False
    for flags, variable, literal in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        given = (flags or "").split(",")
        if unknown := set(given) - {"", "+Q", "-Q", "+E", "-E", "+M", "-X"}:
            raise UsageError(f"cannot read the flag {min(unknown)} of %{variable}; {_WAY_OUT}")
        quoted = "+Q" in given or (by_default and "-Q" not in given)
        if variable == "o":
            by_default = quoted
            literals[-1] += literal
        elif variable == "%":
            literals[-1] += f"%{literal}"
        else:
            variables.append((variable, quoted))
            literals.append(literal)
    first, *literals = (re.sub(" +", " ", literal) for literal in literals)
    return re.escape(first.lstrip(" ")), [(*v, t) for v, t in zip(variables, literals, strict=True)]


def _field(variable: str, quoted: bool, stop: str) -> tuple[str, str]:
    """Return a variable's field name, and its pattern when the character `stop` follows it."""
    if variable in _NUMBERS:
        return _NUMBERS[variable], _N
    if variable in _TIMESTAMP_VARIABLES:
        return "dt_tm", rf"(?:-|({_TIMESTAMP}(?: [+-]\d{{4}})?))"
    if variable in ("ts", "tsc"):
        return "termination_state", r"([\w-]{2,4})"
    if variable in _BRACED:
        return _BRACED[variable], r'"?\{([^}]*)\}"?' if quoted else r"\{([^}]*)\}"
    if variable in _ADDRESSES:
        name, shape = _ADDRESSES[variable], r"[\w:.-]{1,45}"
    elif variable in _WORDS:
        name, shape = _WORDS[variable], f"[^ {re.escape(stop)}]*"
    elif variable == "r":
        name, shape = "request", r"<BADREQ>|[A-Z_-]{1,30} [^ ]+ HTTP/\d\.\d"
    elif variable.startswith("["):
        name, shape = identifier(variable), f"[^{re.escape(stop)}]*" if stop else ".*"
    else:
        raise UsageError(f"cannot read %{variable} in the log format; {_WAY_OUT}")
    return name, '"([^"]*)"' if quoted else f"({shape})"


def _format_string(pasted: str) -> str:
    """Return the format in a whole configuration line, a quoted string or bare text."""
    text = pasted.strip()
    if re.match(r"log-format\s", text) or re.fullmatch(r""""(?:[^"\\]|\\.)*"|'[^']*'""", text):
        try:
            # A NUL stands in for HAProxy's \t, which a shell does not know.
            text = shlex.split(text.replace("\\t", "\0"), comments=True)[-1]
        except ValueError as error:
            raise UsageError(f"cannot read the log format {pasted!r}: {error}") from None
    text = text.replace("\\ ", " ").replace("\\t", "\t").replace("\0", "\t")
    return re.sub(r"\$\{?HAPROXY_(\w+)_LOG_FMT\}?", _built_in_format, text)


def _built_in_format(variable: re.Match[str]) -> str:
    if variable[1] not in _BUILT_IN:
        raise UsageError(f"cannot read {variable[0]} in the log format; {_WAY_OUT}")
    return _BUILT_IN[variable[1]]
