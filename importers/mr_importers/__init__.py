"""The log formats that come with MRToolkit."""

from mr_importers.apache import Apache, ApacheCombined, ApacheCommon, ApacheVhostCombined
from mr_importers.aws_alb import AwsAlb
from mr_importers.delimited import Csv, Tsv
from mr_importers.escapes import unescape
from mr_importers.jsonl import JsonLines
from mr_importers.nginx import Nginx
from mr_importers.regex import Regex
from mr_importers.syslog import Syslog
from mr_importers.w3c import W3C

__all__ = [
    "W3C",
    "Apache",
    "ApacheCombined",
    "ApacheCommon",
    "ApacheVhostCombined",
    "AwsAlb",
    "Csv",
    "JsonLines",
    "Nginx",
    "Regex",
    "Syslog",
    "Tsv",
    "unescape",
]
