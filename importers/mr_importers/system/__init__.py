"""System logs, and the wrappers that containers put around lines."""

from mrcore import Importer


def formats() -> list[type[Importer]]:
    from mr_importers.system.containers import Compose, Cri, Docker, Kubectl
    from mr_importers.system.syslog import Syslog

    return [Syslog, Docker, Cri, Compose, Kubectl]
