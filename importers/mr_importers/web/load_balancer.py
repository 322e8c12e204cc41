"""What the logs of AWS's Application and Classic Load Balancers share."""

import re
from collections.abc import Sequence
from functools import cached_property

from mr_fields import ISO_STAMP
from mr_importers.web.vocabulary import address_and_port
from mrcore import Importer, Unparsable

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
    rf"({ISO_STAMP}) ([^ ]+) ([^ ]+) ([^ ]+) {_SECONDS} {_SECONDS} {_SECONDS} "
    r'(\d{1,3}|-) (\d{1,3}|-) (\d+|-) (\d+|-) "'
)
_NO_ANSWER = (
    "no target answered, so the *_processing_time fields are -1: "
    "sum or average upstream_duration or duration, which leave those out"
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
