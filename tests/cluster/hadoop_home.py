"""Lay out a HADOOP_HOME like the one in Apache's tarball."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import nodes
import settings
from jars import Cache

HERE = Path(__file__).parent
SITES = {"local": settings.LOCAL, "yarn": settings.YARN, "two-nodes": settings.TWO_NODES}

JAVA_OPTIONS = [
    # Nearly every JVM here lives for seconds, so start-up counts and peak speed does not.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    # By default the class data archive is moved to a random address, at a cost of 0.1 s.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:ArchiveRelocationMode=0",
    # Otherwise a killed JVM leaves a file in /tmp.
    "-XX:-UsePerfData",
    # The JVM's own warnings, such as about a stale class data archive, would go to stdout.
    "-Xlog:disable",
    "-Djava.net.preferIPv4Stack=true",
    # Guice, in the web servers of the daemons and the application master, needs this on Java 17.
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
]


def create(home: Path, cache: Cache, kind: str) -> dict[str, str]:
    """Fill the directory and return the environment variables that select it."""
    for name in ("bin", "libexec", "logs", "tmp", "share/hadoop/tools/lib"):
        (home / name).mkdir(parents=True)
    # HDFS will not start without directories for its web pages, which its jar leaves out.
    for name in ("hdfs", "datanode"):
        (home / "share/hadoop/hdfs/webapps" / name).mkdir(parents=True)
    shutil.copy(cache.streaming_jar, home / "share/hadoop/tools/lib")
    for name in ("hadoop", "hdfs", "mapred", "yarn"):
        shutil.copyfile(HERE / "launcher.sh", home / "bin" / name).chmod(0o755)

    fields = {
        "home": str(home),
        "jars": cache.classpath,
        "master": nodes.MASTER if kind == "two-nodes" else "localhost",
        "java": str(cache.java_home / "bin/java"),
        "java_options": " ".join([*JAVA_OPTIONS, f"-XX:SharedArchiveFile={cache.class_archive}"]),
    }
    assignments = (f"{name}={shlex.quote(value)}\n" for name, value in fields.items())
    (home / "libexec/hadoop-config.sh").write_text("".join(assignments))
    default_conf, local_conf = home / "etc/hadoop", home / "etc/local"
    _write_conf(default_conf, SITES[kind], fields)
    _write_conf(local_conf, settings.LOCAL, fields)
    return {
        "JAVA_HOME": str(cache.java_home),
        "PATH": f"{home / 'bin'}:{os.environ.get('PATH', os.defpath)}",
        "HADOOP_HOME": str(home),
        "HADOOP_CONF_DIR": str(local_conf if kind == "local" else default_conf),
        "HADOOP_USER_NAME": settings.USER,
        "MR_TEST_LOCAL_CONF_DIR": str(local_conf),
        "MR_TEST_CLUSTER": kind,
        "MR_TEST_JARS": str(cache.class_archive.parent),
    }


def _write_conf(
    directory: Path, files: Mapping[str, Mapping[str, object]], fields: Mapping[str, str]
) -> None:
    directory.mkdir(parents=True)
    shutil.copy(HERE / "log4j.properties", directory)
    for stem, properties in files.items():
        root = ElementTree.Element("configuration")
        for name, value in properties.items():
            element = ElementTree.SubElement(root, "property")
            ElementTree.SubElement(element, "name").text = name
            ElementTree.SubElement(element, "value").text = str(value).format_map(fields)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(directory / f"{stem}.xml", encoding="utf-8")
