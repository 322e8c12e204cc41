"""The access logs of AWS's Application and Classic Load Balancers."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from mr_fields import ISO_TIMESTAMP
from mr_importers.escapes import hide_escaped_quotes
from mr_importers.sampling import first_lines
from mr_importers.web.template import are_whole_fields
from mr_importers.web.vocabulary import address_and_port
from mrcore import Importer, LinePattern, Unparsable

SHARED_FIELDS = (
    "timestamp",
    "elb",
    "ip",
    "client_port",
    "target_ip",
    "target_port",
    "request_processing_time",
    "target_processing_time",
    "response_processing_time",
    "status",
    "target_status_code",
    "bytes_received",
    "result_size",
    "request",
    "ua",
    "ssl_cipher",
    "ssl_protocol",
)
TLS = r'" ([\w-]+) ((?:TLS|SSL)v[\d.]+|-)'

# The one line of ELBAccessLogTestFile, which AWS writes to see that it may use the bucket.
TEST_MESSAGE = "Enable AccessLog for ELB: "

_SECONDS = r"(-?\d+(?:\.\d+)?|-)"
_BEFORE_REQUEST = (
    rf"({ISO_TIMESTAMP}) ([^ ]+) ([^ ]+) ([^ ]+) {_SECONDS} {_SECONDS} {_SECONDS} "
    r'(\d{1,3}|-) (\d{1,3}|-) (\d+|-) (\d+|-) "'
)
_NO_ANSWER = (
    "no target answered, so the *_processing_time fields are -1: "
    "sum or average upstream_duration or duration, which leave those out"
)

# AWS added these over the years, always at the end of the line.
_LATER_FIELDS = (
    "trace_id",
    "domain_name",
    "chosen_cert_arn",
    "matched_rule_priority",
    "request_creation_time",
    "actions_executed",
    "redirect_url",
    "error_reason",
    "target_port_list",
    "target_status_code_list",
    "classification",
    "classification_reason",
    "conn_trace_id",
    "transformed_host",
    "transformed_uri",
    "request_transform_status",
)

# The address of the load balancer's node, which follows them in the newest logs.
_NODE = "ip_address"
_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{0,4}:[\da-f:]{2,}"
_HAS_NODE = rf'(?: "[^" ]*"){{3}} "?(?:{_ADDRESS})"?(?: [^ ]+){{0,4}} ?$'
_SAMPLE_LINES = 10

_TYPE = "[a-z][a-z0-9]*"
_AFTER_AGENT = rf'{TLS} (arn:[^ "]+|-)(?![^ ])'
_LATER_FIELD = r'(?: ("[^"]*"|[^ "]+)(?![^ ])'

# The commonest lines have IPv4 addresses, an answer from a target, and no stray quote.
_QUOTED = r'"([^" ][^"]*)"'
_USUAL_LINE = (
    r"(\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z) ([^ ]+) ([\d.]+):(\d+) (?:([\d.]+):(\d+)|-)"
    + r" (\d+\.\d+)" * 3
    + rf" (\d{{1,3}}|-) (\d{{1,3}}|-) (\d+) (\d+) {_QUOTED} {_QUOTED.removesuffix(TLS[0])}{TLS}"
)
_USUAL_LATER_FIELDS = (
    *[_QUOTED] * 3,
    r"([\d-]+)",
    r"(\d[\d:.TZ-]+)",
    *[_QUOTED] * 7,
    r"([\w-]+)",
    *[_QUOTED] * 3,
)


class LoadBalancer(Importer):
    """The steps of reading a line. Subclasses put them together in `parse`."""

    @cached_property
    def _head(self) -> re.Pattern[str]:
        return re.compile(_BEFORE_REQUEST, re.ASCII)

    def before_request(self, line: str) -> tuple[list[str], str]:
        """Give the fields up to the request, and the line from there on."""
        if not (head := self._head.match(line)):
            raise Unparsable("expected a time, addresses, timings and sizes, then a request")
        timestamp, elb, client, target, *numbers = head.groups()
        if "-1" in numbers:
            self.note(_NO_ANSWER)
        values = [timestamp, elb, *address_and_port(client), *address_and_port(target), *numbers]
        return values, line[head.end() :]

    @staticmethod
    def after_agent(fields: re.Pattern[str], text: str) -> re.Match[str]:
        # Quotes in the request and the agent may be unescaped, so typed neighbours mark their end.
        if not (match := fields.search(text)):
            raise Unparsable("expected a cipher, a protocol and any target group after the agent")
        if fields.search(text, match.end()):
            raise Unparsable("two places could end the agent: unescaped quotes, or a lost line end")
        return match

    @staticmethod
    def request_and_agent(text: str) -> Sequence[str]:
        if text.count('" "') == 1:
            return text.split('" "')
        ends = re.finditer(r' HTTP/\d\.\d" "', text)
        if (end := next(ends, None)) and not next(ends, None):
            return text[: end.end() - 3], text[end.end() :]
        raise Unparsable("it is unclear where the request ends and the agent starts")


class AwsAlb(LoadBalancer):
    """Access logs of an AWS Application Load Balancer.

    Older, shorter lines get "-" for the fields that they lack. Logs that have ip_address get that
    field too, and newer ones are dropped. Addresses are split from their ports.

    Example: mr import aws-alb AWSLogs/*.log.gz -o logs
    """

    name = "aws-alb"
    fields = ("type", *SHARED_FIELDS, "target_group_arn", *_LATER_FIELDS)

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        later = _LATER_FIELD * len(_LATER_FIELDS) + ")?" * len(_LATER_FIELDS)
        return [re.compile(pattern, re.ASCII) for pattern in (_TYPE, _AFTER_AGENT, later)]

    @cached_property
    def line_pattern(self) -> LinePattern:  # type: ignore[override]
        shapes = list(_USUAL_LATER_FIELDS)
        if self.names[-1] == _NODE:
            shapes.append(r"([\d.]+)")
        later = "".join(f"(?: {shape}" for shape in shapes) + "|)" * len(shapes)
        pattern = rf"({_TYPE}) {_USUAL_LINE} (arn:[\w:/.-]+|-){later}"
        return LinePattern(pattern, re.ASCII, unless="\\", missing="-")

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        """Add ip_address only for logs that have it, so that older ones keep their columns."""
        sample = first_lines(lines, _SAMPLE_LINES)
        # A subclass's own `parse` would not expect the column.
        if type(self).parse is AwsAlb.parse and any(re.search(_HAS_NODE, line) for line in sample):
            return (*self.fields, _NODE)
        return self.fields

    def parse(self, line: str) -> Sequence[str] | None:
        if line.startswith(TEST_MESSAGE):
            return None
        is_type, after_agent = self._patterns[:2]
        kind, _, rest = line.partition(" ")
        if not is_type.fullmatch(kind):
            raise Unparsable("expected a type, such as https; a line with none is of aws-elb")
        values, rest = self.before_request(rest)
        tls = self.after_agent(after_agent, rest)
        request, agent = self.request_and_agent(rest[: tls.start()])
        return [
            kind,
            *values,
            request,
            agent,
            *tls.groups(),
            *self._later_fields(rest[tls.end() :]),
        ]

    def _later_fields(self, text: str) -> list[str]:
        """Return the fields after the target group, with "-" for those that an older line lacks."""
        plain = hide_escaped_quotes(text)
        match = self._patterns[2].match(plain)
        assert match, "every part of the pattern is optional"
        rest = plain[match.end() :].rstrip(" ")
        if rest and (match.lastindex != len(_LATER_FIELDS) or not are_whole_fields(rest)):
            raise Unparsable("a field after the target group is cut short or holds a quote")
        values = [text[start:end] or "-" for start, end in match.regs[1:]]
        if self.names[-1] == _NODE:
            node, _, rest = rest.lstrip(" ").partition(" ")
            values.append(node or "-")
        if rest:
            self.note(f"fields after {self.names[-1]} were dropped")
        return [value[1:-1] if value[0] == '"' else value for value in values]


class AwsElb(LoadBalancer):
    """Access logs of an AWS Classic Load Balancer.

    The fields have the names of aws-alb, where a backend is a target. A TCP listener's lines have
    no request, and the oldest lines no agent.

    Example: mr import aws-elb AWSLogs/*.log -o logs
    """

    name = "aws-elb"
    fields = SHARED_FIELDS
    line_pattern = LinePattern(_USUAL_LINE, re.ASCII, missing="-")

    def parse(self, line: str) -> Sequence[str] | None:
        if line.startswith(TEST_MESSAGE):
            return None
        values, rest = self.before_request(line.rstrip(" "))
        if rest.endswith('"') and rest.count('"') == 1:
            return [*values, rest[:-1], "-", "-", "-"]
        tls = self.after_agent(re.compile(f"{TLS}(?![^ ])", re.ASCII), rest)
        if later := rest[tls.end() :]:
            if '"' in later:
                raise Unparsable("stray text after ssl_protocol, or a line end was lost")
            self.note("fields after ssl_protocol were dropped")
        return [*values, *self.request_and_agent(rest[: tls.start()]), *tls.groups()]
