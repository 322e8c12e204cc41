"""A tiny job that tells which Python the nodes have."""

import os
import platform
import sys

from mrcore.components import Emitted, Mapper
from mrcore.records import Record


class ReportPython(Mapper):
    fields = ()
    emits = ("host", "executable", "version")

    def process(self, input: Record, output: Record) -> Emitted:
        return os.uname().nodename, sys.executable, platform.python_version()
