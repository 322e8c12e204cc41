"""CommandMap and CommandReduce."""

import sys
from pathlib import Path

import pytest

from mr_commands import CommandMap, CommandReduce
from mrcore import Job, Json, Mapper, MRError, UsageError
from streaming_variables import check_streaming_variables
from support import rows_of, run, write

MAPPER = """#!/bin/sh
tr ' \\t' '\\n\\n' | grep -v -x -F -f stop.txt | sed 's/$/\\t1/'
echo reporter:counter:words,tasks,2 >&2
echo reporter:status:busy >&2
echo a remark >&2
"""
SUMS = [
    "awk",
    "-F\t",
    "$1 != k && NR > 1 {print k FS n; n = 0} {k = $1; n += $2} END {print k FS n}",
]


def python(source):
    return [sys.executable, "-S", "-c", source]


@pytest.mark.parametrize("debug", [True, False])
def test_a_word_count_of_scripts_with_side_files_and_counters(debug, capfd):
    files = [write("scripts/map.sh", MAPPER.encode()), write("stop.txt", "the\n")]
    text = b"the b\ta\nb c\n"
    settings = {"files": files, "format": "text", "reducers": 2, "debug": debug}
    result = run(CommandMap(["./map.sh"]), CommandReduce(SUMS), text, **settings)
    assert sorted(rows_of(result)) == [("a", "1"), ("b", "2"), ("c", "1")]
    assert result.counters == {"words.tasks": 2}
    assert capfd.readouterr().err == "a remark\n"


def test_bytes_and_empty_fields_pass_and_short_lines_are_padded():
    rows = [("\udcff", "", "é"), ("$(x)", "*", "\\t")]
    assert rows_of(run(CommandMap(["cat"], emits=("a", "b", "c")), None, rows)) == rows
    assert rows_of(run(CommandMap("printf 'a\\r\\nb'"), None, rows)) == [("a", ""), ("b", "")]


def test_a_programs_json_is_not_encoded_again():
    result = run(CommandMap(["cat"], emits={"n": int, "tags": Json}), None, [(1, '["a", 2]')])
    assert (rows_of(result), result.types) == ([("1", '["a",2]')], {"n": "int", "tags": "json"})


def test_large_input_output_and_stderr_do_not_deadlock():
    noisy = python(
        "import sys; sys.stderr.write('reporter:status:x\\n' * 50_000);"
        " print('k\\tv\\n' * 50_000, end=''); sys.stdout.write(sys.stdin.read())"
    )
    rows = [("k", "v" * 100)] * 5000
    assert run(CommandMap(noisy), CommandReduce(["cat"]), rows).records_out == 55_000
    assert run(CommandMap(["head", "-1"]), None, rows).records_out == 1


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (python("print('k'); raise SystemExit('no luck')"), "exit status 1.*\n  no luck"),
        (["sh", "-c", "kill -9 $$"], "Killed"),
        (["no-such-program"], "cannot run no-such-program"),
        (["printf", "a\tb\tc"], "a line of 3 fields, and `emits` has 2"),
    ],
)
@pytest.mark.parametrize("role", [CommandMap, CommandReduce])
def test_a_failure_stops_the_job_whatever_max_bad(role, argv, message):
    components = (role(argv), None) if role is CommandMap else (None, role(argv))
    with pytest.raises(MRError, match=message):
        run(*components, [("a",)], max_bad=9)


@pytest.mark.parametrize("argv", [[], "", [1], "cat | sort", "echo 'open"])
def test_what_is_no_argv_is_refused(argv):
    with pytest.raises(UsageError, match=r"argv must be|no shell"):
        CommandMap(argv)


def test_from_the_command_line(mr_here):
    specs = [
        "--map",
        'CommandMap(["rev"], ["word"])',
        "--reduce",
        'CommandReduce("uniq", ["word"])',
    ]
    done = mr_here("run", *specs, "-i", write("in", [("ba",), ("ab",), ("ba",)]), "--debug")
    assert done.stdout == "ab\nba\n"


@pytest.mark.parametrize("variable", ["mapreduce_map_input_file", "map_input_file"])
def test_a_mapper_program_is_told_each_input_file(variable):
    write("in/orders", [("1",), ("2",)])
    write("in/users", [("1",)])
    tag = CommandMap(["sh", "-c", f'sed "s|$|\t${variable}|"'])
    orders, users = (f"file://{Path.cwd()}/in/{name}" for name in ("orders", "users"))
    result = Job(mapper=tag, indir="in").run(debug=True)
    assert rows_of(result) == [("1", orders), ("2", orders), ("1", users)]


def test_a_program_gets_the_properties_of_its_job_and_task():
    echo = "echo $mapreduce_task_ismap $mapred_reduce_tasks $my_limit ${map_input_file:-none}"
    reducer = CommandReduce(["sh", "-c", echo], ["line"])
    job = Job(reducer=reducer, indir=write("in", [("a",)]), hadoop_options={"my.limit": 5})
    assert rows_of(job.run(debug=True, reducers=3)) == [("false 3 5 none",)]


class NameFiles(Mapper):
    fields = ()
    emits = ("event", "file")

    def process(self, input, output):
        return "record", self.task_config()["mapreduce.map.input.file"][-1]

    def end(self):
        return "end", self.task_config()["mapreduce.map.input.file"][-1]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_mapper_knows_its_file_and_may_restart_for_each(restarts):
    mapper = NameFiles()
    mapper.restarts_per_file = restarts
    result = Job(mapper=mapper, indir=[write(name, [("x",)]) for name in "ab"]).run(debug=True)
    ends = [("end", "a")] if restarts else []
    assert rows_of(result) == [("record", "a"), *ends, ("record", "b"), ("end", "b")]


def test_a_program_gets_streamings_variables():
    check_streaming_variables(debug=True)
