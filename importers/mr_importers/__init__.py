"""The log formats that come with MRToolkit."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

_MODULES = {
    "Apache": "apache",
    "ApacheCombined": "apache",
    "ApacheCommon": "apache",
    "ApacheVhostCombined": "apache",
    "AwsAlb": "aws_alb",
    "Csv": "delimited",
    "Tsv": "delimited",
    "unescape": "escapes",
    "JsonLines": "jsonl",
    "Nginx": "nginx",
    "Regex": "regex",
    "Syslog": "syslog",
    "W3C": "w3c",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Every command loads this plugin, and most of them need no format."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
