"""Each format through the command line, from raw logs and from an imported dataset."""

import pytest

JOB = """
from mrcore import Job, Mapper

class Select(Mapper):
    fields = emits = {fields!r}

    def process(self, input, output):
        return tuple(input[name] for name in self.fields)

class Selection(Job):
    mapper = Select()
"""
WEB = ("ip", "status", "day", "hour", "method", "path")
LOCAL_GET = "127.0.0.1\t200\t2026-12-25\t17\tGET\t/"
REMOTE_GET = "192.0.2.10\t200\t2024-03-03\t10\tGET\t/docs/a.html"
COMMON = '%h %l %u %t "%r" %>s %b'


@pytest.mark.parametrize(
    ("format", "options", "file", "fields", "first"),
    [
        ("apache-combined", {}, "apache.log", WEB, LOCAL_GET),
        ("apache-common", {}, "apache.log", WEB, LOCAL_GET),
        ("apache-vhost-combined", {}, "apache-vhost.log", WEB, LOCAL_GET),
        ("apache", {"log_format": COMMON}, "apache.log", WEB, LOCAL_GET),
        ("nginx", {}, "nginx.log", WEB, LOCAL_GET),
        ("w3c", {}, "cloudfront.log", WEB, REMOTE_GET),
        ("aws-alb", {}, "alb.log", WEB, REMOTE_GET),
        (
            "syslog",
            {"year": "2024", "timezone": "-01:00"},
            "syslog.log",
            ("pid", "hour"),
            "812\t11",
        ),
        ("jsonl", {"fields": "ip,request"}, "nginx-escape-json.log", ("path",), "/"),
        ("csv", {"delimiter": ";"}, "prices.csv", ("unit price", "class"), "1,50\ta\\nb"),
        (
            "tsv",
            {"skip_lines": 2, "fields": ",".join("abcdefghijklmnopqrstu")},
            "cloudfront.log",
            ("e",),
            "192.0.2.10",
        ),
        ("regex", {"pattern": r"\[(?P<dt_tm>\d[^]]+)]"}, "nginx.log", ("hour",), "17"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.islower() else "",
)
def test_a_job_sees_the_same_in_raw_and_imported_logs(
    mr, data, tmp_path, format, options, file, fields, first
):
    job = tmp_path / "job.py"
    job.write_text(JOB.format(fields=fields))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    spec = f"{format}({', '.join(f'{name}={value!r}' for name, value in options.items())})"

    imported = mr("import", format, data / file, *flags, "--max-bad", "0", "-o", tmp_path / "logs")
    assert imported.returncode == 0, imported.stderr
    stored = mr("run", job, "-i", tmp_path / "logs", "-o", "-")
    raw = mr("run", job, "-i", data / file, "--format", spec, "-o", "-")
    assert stored.stdout.partition("\n")[0] == first, stored.stderr
    assert raw.stdout == stored.stdout


@pytest.mark.parametrize(
    ("wrong", "file", "right"),
    [
        ("apache-combined", "apache-vhost.log", "apache-vhost-combined"),
        ("nginx", "alb.log", "aws-alb"),
        ("csv", "iis.log", "w3c"),
        ("jsonl", "syslog.log", "syslog"),
        ("w3c", "nginx-escape-json.log", "jsonl"),
    ],
)
def test_only_the_right_format_is_suggested(mr, data, wrong, file, right):
    result = mr("import", wrong, data / file)
    assert result.returncode == 1
    assert f"read these lines, with no options: {right}." in result.stderr
