"""The log formats that come with MRToolkit."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mr_importers.apps.json_array import Json
    from mr_importers.apps.jsonl import JsonLines
    from mr_importers.apps.logfmt import Logfmt
    from mr_importers.apps.regex import Regex
    from mr_importers.apps.text import Text
    from mr_importers.detection.auto import Auto
    from mr_importers.escapes import unescape
    from mr_importers.system.containers import Compose, Cri, Docker
    from mr_importers.system.syslog import Syslog
    from mr_importers.tables.delimited import Csv, Tsv
    from mr_importers.web.apache import Apache, ApacheCombined, ApacheCommon, ApacheVhostCombined
    from mr_importers.web.aws_s3 import AwsS3
    from mr_importers.web.caddy import Caddy
    from mr_importers.web.envoy import Envoy
    from mr_importers.web.error_logs import ApacheError, NginxError
    from mr_importers.web.haproxy import HAProxy
    from mr_importers.web.load_balancers import AwsAlb, AwsElb
    from mr_importers.web.nginx import IngressNginx, Nginx
    from mr_importers.web.tomcat import Tomcat
    from mr_importers.web.traefik import Traefik
    from mr_importers.web.w3c import W3C

__all__ = [
    "W3C",
    "Apache",
    "ApacheCombined",
    "ApacheCommon",
    "ApacheError",
    "ApacheVhostCombined",
    "Auto",
    "AwsAlb",
    "AwsElb",
    "AwsS3",
    "Caddy",
    "Compose",
    "Cri",
    "Csv",
    "Docker",
    "Envoy",
    "HAProxy",
    "IngressNginx",
    "Json",
    "JsonLines",
    "Logfmt",
    "Nginx",
    "NginxError",
    "Regex",
    "Syslog",
    "Text",
    "Tomcat",
    "Traefik",
    "Tsv",
    "unescape",
]

_MODULES = {
    "Json": "apps.json_array",
    "JsonLines": "apps.jsonl",
    "Logfmt": "apps.logfmt",
    "Regex": "apps.regex",
    "Text": "apps.text",
    "Auto": "detection.auto",
    "Compose": "system.containers",
    "Cri": "system.containers",
    "Docker": "system.containers",
    "Syslog": "system.syslog",
    "Csv": "tables.delimited",
    "Tsv": "tables.delimited",
    "Apache": "web.apache",
    "ApacheCombined": "web.apache",
    "ApacheCommon": "web.apache",
    "ApacheVhostCombined": "web.apache",
    "ApacheError": "web.error_logs",
    "AwsAlb": "web.load_balancers",
    "AwsElb": "web.load_balancers",
    "AwsS3": "web.aws_s3",
    "Caddy": "web.caddy",
    "Envoy": "web.envoy",
    "unescape": "escapes",
    "HAProxy": "web.haproxy",
    "IngressNginx": "web.nginx",
    "Nginx": "web.nginx",
    "NginxError": "web.error_logs",
    "Tomcat": "web.tomcat",
    "Traefik": "web.traefik",
    "W3C": "web.w3c",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a format when it is first asked for, since most commands need none."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
