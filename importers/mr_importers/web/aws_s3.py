"""Amazon S3's server access logs."""

import re
from collections.abc import Sequence
from functools import cached_property

from mr_fields import CLF_TIMESTAMP
from mrcore import Importer, LinePattern, Unparsable

_FIRST_FIELDS = (
    *("bucket_owner", "bucket", "dt_tm", "ip", "user_id", "request_id", "operation", "key"),
    *("request", "status", "error_code", "result_size", "object_size", "duration_ms"),
    *("turn_around_ms", "referer", "ua"),
)
# AWS added all but the first over the years, always at the end of the line.
_LATER_FIELDS = (
    *("version_id", "host_id", "signature_version", "ssl_cipher", "authentication_type", "host"),
    *("ssl_protocol", "access_point_arn", "acl_required", "source_region"),
)
_BEFORE_REQUEST = (
    rf'([^ ]+) ([^ ]+) \[({CLF_TIMESTAMP})\] ([^ ]+) ([^ ]+) ([^ ]+) ([^ "]+) ([^ ]+) '
)
_NUMBERS = r" (\d{1,3}|-) ([\w.-]+)" + r" (\d+|-)" * 4 + " "
# The commonest lines have a host, and nothing after the request that could pass for a second one.
_HEADER = r'"([^" \[][^"\[]*)"'
_WORD = r" ([\w+/=:.-]+)"
_USUAL_LINE = (
    rf'{_BEFORE_REQUEST}"([^"]+)"{_NUMBERS}{_HEADER} {_HEADER}{_WORD * 5} ([a-z][\w:.-]*){_WORD}'
    rf"(?:{_WORD}(?:{_WORD}(?:{_WORD}|)|)|)"
)


class AwsS3(Importer):
    """Amazon S3's server access logs.

    The requester is user_id. Older, shorter lines get "-" for the fields that they lack, and
    newer fields are dropped.

    Example: mr import aws-s3 access-logs/ -o logs
    """

    name = "aws-s3"
    fields = _FIRST_FIELDS + _LATER_FIELDS
    line_pattern = LinePattern(_USUAL_LINE, re.ASCII, missing="-")

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        return [re.compile(p, re.ASCII) for p in (_BEFORE_REQUEST, f'"{_NUMBERS}', f"-{_NUMBERS}")]

    def parse(self, line: str) -> Sequence[str]:
        before_request, after_request, no_request = self._patterns
        if not (head := before_request.match(line)):
            raise Unparsable("expected an owner, a bucket, a [time], an address and an operation")
        start = head.end()
        # S3 escapes no quotes, and leaves them off a dash in what it does by itself.
        if line.startswith('"', start) and (numbers := after_request.search(line, start + 1)):
            request = line[start + 1 : numbers.start()]
        elif numbers := no_request.match(line, start):
            request = "-"
        else:
            raise Unparsable("expected a request, then a status, an error code, sizes and timings")
        rest = line[numbers.end() :]
        if after_request.search(rest) or re.search(rf" \[{CLF_TIMESTAMP}\] ", rest):
            raise Unparsable(
                "the line holds a second request: unescaped quotes, or a lost line end"
            )
        referer, agent, later = _headers(rest)
        return [*head.groups(), request, *numbers.groups(), referer, agent, *self._later(later)]

    def _later(self, text: str) -> list[str]:
        values = text.split(None, len(_LATER_FIELDS))
        if not text.startswith(" ") or not values:
            raise Unparsable("expected a version id after the agent")
        if values[len(_LATER_FIELDS) :]:
            self.note(f"fields after {_LATER_FIELDS[-1]} were dropped")
        return (values + ["-"] * len(_LATER_FIELDS))[: len(_LATER_FIELDS)]


def _headers(text: str) -> tuple[str, str, str]:
    """Give the referer, the agent and what follows them, which holds no quote."""
    quoted, _, later = text.rpartition('"')
    if not quoted and text.startswith("- -"):
        return "-", "-", text[3:]
    if quoted.startswith(('- "', '"-" "')):
        return "-", quoted.partition(' "')[2], later
    if quoted.startswith('"'):
        referer, *agent = quoted[1:].split('" "', 2)
        if len(agent) == 1:
            return referer, agent[0], later
        if '"' not in referer and not agent and later.startswith(" -"):
            return referer, "-", later[2:]
    raise Unparsable("it is unclear where the referer ends and the agent starts")
