"""The `hadoop jar` command of one stage."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import installation, paths, starter
from mrcore.hadoop.options import Options
from mrcore.run.planner import Run

_BUNDLE_LINK = "mr-bundle"
_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip", ".jar")
# More go in a file, as a command line has its limits.
_INPUTS_AS_ARGUMENTS = 50

# Set for every job, whatever the site's files say.
_FIXED = {
    # With these, a whole line is the key: Hadoop sorts by it, and adds no TAB to it.
    "stream.map.output": "keyonlytext",
    "stream.reduce.input": "keyonlytext",
    "stream.reduce.output": "keyonlytext",
    "stream.map.input.ignoreKey": "true",
    "stream.stderr.reporter.prefix": "reporter:",
    "textinputformat.record.delimiter": "\n",
    "mapreduce.map.output.key.field.separator": "\t",
    "mapreduce.output.fileoutputformat.compress": "false",
    # Each of these can let a job succeed without some of its records.
    "mapreduce.input.linerecordreader.line.maxlength": str(2**31 - 1),
    "stream.non.zero.exit.is.failure": "true",
    "mapreduce.map.failures.maxpercent": "0",
    "mapreduce.reduce.failures.maxpercent": "0",
    "mapreduce.map.skip.maxrecords": "0",
    "mapreduce.reduce.skip.maxgroups": "0",
}
_REDUCES = "mapreduce.job.reduces"
_SPLIT_SIZE = "mapreduce.input.fileinputformat.split.minsize"
# The partitioner reads the first unless the second is set.
_PARTITION = ("mapreduce.partition.keypartitioner.options", "num.key.fields.for.partition")
# Others that would change the result, and the old names of those above.
_REFUSED = re.compile(
    r"map(red|reduce)\..*(comparator|groupfn|combiner|pathFilter)\.class|stream\.map\.input"
    r"|mapreduce\.input\.fileinputformat\.inputdir|map\.output\.key\.field\.separator"
    r"|mapred\.(output\.compress|text\.key\.partitioner\.options|max\.\w+\.failures\.percent)"
)


class Shape(NamedTuple):
    """What Hadoop needs to know of a stage."""

    number: int
    # 0 for a map-only stage.
    reducers: int
    key_fields: int
    splittable: bool = True


class Submitter:
    """Makes commands, with the files that they name in the local directory `scratch`."""

    def __init__(self, options: Options, run: Run, hadoop: str, jar: str, scratch: str):
        self.hadoop, self.jar, self.scratch = hadoop, jar, scratch
        self.properties = _checked(run.properties)
        python, archive = options.python, options.archive
        self.bundle = os.path.join(scratch, "bundle.zip")
        self.archives = {self.bundle: _BUNDLE_LINK}
        if archive is not None:
            path, link = _archive_and_link(os.fspath(archive))
            suffix = next(suffix for suffix in _ARCHIVE_SUFFIXES if path.endswith(suffix))
            # Hadoop takes no space or comma in the name.
            plain = os.path.join(scratch, f"environment{suffix}")
            os.symlink(os.path.abspath(path), plain)
            self.archives[plain] = link
            python = python or f"{link}/bin/python"
        self.python = python

    def command(
        self, shape: Shape, name: str, inputs: Sequence[str], output: str, failures: str
    ) -> list[str]:
        """`inputs` are globs."""
        properties = {
            "mapreduce.job.name": name,
            "mapreduce.job.maps": 1,
            "stream.jobconf.truncate.limit": 20000,
            **self.properties,
            **_FIXED,
            _REDUCES: shape.reducers,
        }
        if not shape.splittable:
            properties[_SPLIT_SIZE] = 2**63 - 1
        task = f"{_quoted(self.python or 'python3')} -I -X utf8 {_BUNDLE_LINK}"
        streaming = ["-mapper", f"{task} map {shape.number}"]
        if shape.reducers:
            streaming += ["-reducer", f"{task} reduce {shape.number}"]
        if shape.reducers > 1:
            properties |= {
                _PARTITION[0]: f"-k1,{shape.key_fields}",
                _PARTITION[1]: shape.key_fields,
            }
            streaming += ["-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"]
        variables = {starter.FAILURES_VARIABLE: failures, starter.OUTPUT_VARIABLE: output}
        variables |= {} if self.python else {starter.ANY_PYTHON_VARIABLE: "1"}
        for variable, value in variables.items():
            streaming += ["-cmdenv", f"{variable}={value.encode().hex()}"]
        streaming += ["-output", output]
        for glob in inputs[:_INPUTS_AS_ARGUMENTS]:
            streaming += ["-input", glob]

        archives = ",".join(f"{Path(path).as_uri()}#{link}" for path, link in self.archives.items())
        generic = [*self._more_inputs(inputs[_INPUTS_AS_ARGUMENTS:]), "-archives", archives]
        generic += installation.as_arguments(properties)
        return [self.hadoop, "jar", self.jar, *generic, *streaming]

    def _more_inputs(self, globs: Sequence[str]) -> list[str]:
        if not globs:
            return []
        listed = ",".join(re.sub(r"[\\,]", r"\\\g<0>", glob) for glob in globs)
        path = os.path.join(self.scratch, "inputs.xml")
        Path(path).write_text(
            "<configuration><property><name>mapreduce.input.fileinputformat.inputdir</name>"
            f"<value>{escape(listed)}</value></property></configuration>",
            encoding="utf-8",
        )
        return ["-conf", path]


def as_input(uri: str) -> str:
    """`-input` splits at commas, and then globs."""
    return paths.literal(uri).replace(",", r"{\,}")


def _checked(properties: Mapping[str, object]) -> Mapping[str, object]:
    for name, value in properties.items():
        if name in (_REDUCES, "mapred.reduce.tasks"):
            raise UsageError(f"leave out {name}, and use --reducers: some stages need just one")
        differs = name in _FIXED and str(value).lower() != _FIXED[name]
        if differs or name in _PARTITION or _REFUSED.fullmatch(name):
            raise UsageError(f"leave out {name}: the job's result depends on our setting of it")
    return properties


def _archive_and_link(given: str) -> tuple[str, str]:
    path, link = given, "env"
    if not os.path.exists(given) and (named := re.fullmatch(r"(.+)#([\w.-]+)", given, re.ASCII)):
        path, link = named[1], named[2]
    if not os.path.isfile(path):
        raise MRError(f"there is no archive {path}")
    if not path.endswith(_ARCHIVE_SUFFIXES):
        raise UsageError(f"Hadoop unpacks only {', '.join(_ARCHIVE_SUFFIXES)}, and not {path}")
    return path, link


def _quoted(word: str) -> str:
    """Streaming splits a command itself: quotes group, and nothing escapes them."""
    if not re.search(r"""[\s'"]""", word):
        return word
    if '"' in word and "'" in word:
        raise UsageError(
            f"Hadoop cannot run a program with both kinds of quote in its name: {word}"
        )
    return f"'{word}'" if '"' in word else f'"{word}"'
