"""HAProxy's HTTP, HTTPS and TCP logs."""

import re
from collections.abc import Sequence
from functools import cached_property

import attrs

from mr_importers.detection.trial import Sample, StatusMessage
from mr_importers.system.syslog_header import FIELDS as SYSLOG_FIELDS
from mr_importers.system.syslog_header import without_syslog_header
from mr_importers.tables.columns import field_list
from mr_importers.web.haproxy_variables import STAMP, N, read_log_format
from mr_importers.web.vocabulary import request_header_field
from mrcore import Importer, Unparsable, UsageError, format_option, unique_names

_FIELDS = (
    *("ip", "client_port", "dt_tm", "frontend", "backend", "server"),
    *("request_ms", "queue_ms", "connect_ms", "upstream_duration_ms", "duration_ms"),
    *("status", "result_size", "request_cookie", "response_cookie", "termination_state"),
    *("process_connections", "frontend_connections", "backend_connections", "server_connections"),
    *("retries", "server_queue", "backend_queue", "request_headers", "response_headers"),
    *("request", "ssl_server_name", "ssl_protocol", "ssl_cipher"),
)

_TAG = r"(?:<\d{1,3}>)?(?:[\w.-]{1,64}\[\d{1,10}\]: )?"
_START = rf"{_TAG}([^ ]{{1,64}}):(\d{{1,5}}) \[({STAMP})\] ([^ ]+) ([^ /]+)/([^ ]+) "
_COUNTS = f" {N}/{N}/{N}/{N}/{N} {N}/{N}"
_HTTP = (
    rf"{_START}{N}/{N}/{N}/{N}/{N} {N} {N} ([^ ]+) ([^ ]+) ([\w-]{{4}}){_COUNTS}"
    r'(?: \{([^}]*)\})?(?: \{([^}]*)\})? "([^"]*)(?:"|(?P<cut>)\Z)'
    r"(?: (?:[\w-]+/){4}[\w-]+ ([^ /]+)/([^ /]+)/([^ /]+)(?![^ ]))?"
)
# The empty groups stand for what only HTTP has.
_TCP = rf"{_START}(){N}/{N}/(){N} (){N} ()()([\w-]{{2}}){_COUNTS}" + "()" * 3

_LOG_FORMAT = format_option("haproxy", log_format=...)
# What HAProxy logs among its requests: its start and stop, health checks and failed handshakes.
_STATUS_MESSAGE = (
    rf"{_TAG}(?:Proxy \S+ (?:started|stopped)"
    r"|(?:Stopping|Pausing|Enabling) (?:frontend|backend|proxy) "
    r"|(?:Backup )?Server \S+/\S+ |Health check for |(?:backend|proxy) \S+ has no server"
    r"|\[(?:NOTICE|WARNING|ALERT)\] |Connect from \S+ to "
    rf"|\S+:\d+ \[{STAMP}\] \S+/\S+: )"
)


@attrs.define(slots=False)
class HAProxy(Importer):
    """HAProxy's logs from option httplog, httpslog or tcplog, or from a log-format.

    Lines may have a syslog header. Timers are in milliseconds, and one that HAProxy logs as -1 is
    "-". Its usual stamps name no zone.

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
        return [re.compile(pattern, re.ASCII) for pattern in (_HTTP, _TCP)]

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
            if rest[0] != " " or re.search(rf" \[{STAMP}\] ", rest):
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
