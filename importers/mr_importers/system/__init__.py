"""System logs, and the wrappers that containers put around lines."""

from mrcore import Importer


def formats() -> list[type[Importer]]:
    from mr_importers.system.containers import Compose, Cri, Docker, Kubectl
    from mr_importers.system.mysql_slow import MysqlSlow
    from mr_importers.system.postgres import Postgres
    from mr_importers.system.syslog import Syslog
    from mr_importers.system.vpc_flow import AwsVpcFlow

    return [Syslog, Postgres, MysqlSlow, AwsVpcFlow, Docker, Cri, Compose, Kubectl]
