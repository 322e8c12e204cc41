"""Access logs of AWS Classic Load Balancers."""

import re
from collections.abc import Sequence

from mr_importers.web.load_balancer import SHARED_FIELDS, TEST_MESSAGE, TLS, LoadBalancer
from mrcore import Unparsable


class AwsElb(LoadBalancer):
    """Access logs of an AWS Classic Load Balancer.

    The fields have the names of aws-alb, where a backend is a target. A TCP listener's lines have
    no request, and the oldest lines no agent.

    Example: mr import aws-elb AWSLogs/*.log -o logs
    """

    name = "aws-elb"
    fields = SHARED_FIELDS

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
