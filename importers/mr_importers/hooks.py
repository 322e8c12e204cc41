"""Announce the log formats, without importing them: most runs need just one."""

from importlib.metadata import EntryPoint
from pathlib import Path

from mrcore import hookimpl

_CLASSES = {
    "auto": "detection.auto:Auto",
    "apache": "web.apache:Apache",
    "apache-combined": "web.apache:ApacheCombined",
    "apache-common": "web.apache:ApacheCommon",
    "apache-vhost-combined": "web.apache:ApacheVhostCombined",
    "nginx": "web.nginx:Nginx",
    "tomcat": "web.tomcat:Tomcat",
    "w3c": "web.w3c:W3C",
    "caddy": "web.caddy:Caddy",
    "envoy": "web.envoy:Envoy",
    "haproxy": "web.haproxy:HAProxy",
    "ingress-nginx": "web.nginx:IngressNginx",
    "traefik": "web.traefik:Traefik",
    "aws-alb": "web.load_balancers:AwsAlb",
    "aws-elb": "web.load_balancers:AwsElb",
    "aws-s3": "web.aws_s3:AwsS3",
    "apache-error": "web.error_logs:ApacheError",
    "nginx-error": "web.error_logs:NginxError",
    "syslog": "system.syslog:Syslog",
    "postgres": "system.postgres:Postgres",
    "mysql-slow": "system.mysql_slow:MysqlSlow",
    "aws-vpc-flow": "system.vpc_flow:AwsVpcFlow",
    "docker": "system.containers:Docker",
    "cri": "system.containers:Cri",
    "compose": "system.containers:Compose",
    "kubectl": "system.containers:Kubectl",
    "csv": "tables.delimited:Csv",
    "tsv": "tables.delimited:Tsv",
    "jsonl": "apps.jsonl:JsonLines",
    "json": "apps.json_array:Json",
    "logfmt": "apps.logfmt:Logfmt",
    "otlp": "apps.otlp:Otlp",
    "app": "apps.app:App",
    "regex": "apps.regex:Regex",
    "text": "apps.text:Text",
}


@hookimpl
def mr_importers() -> list[EntryPoint | Path]:
    classes = [EntryPoint(name, f"mr_importers.{place}", "") for name, place in _CLASSES.items()]
    return [*classes, *sorted(Path(__file__).with_name("formats").glob("*.toml"))]
