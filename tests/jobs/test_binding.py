"""Names are resolved, and mistakes refused, before any work."""

import pytest

from mr_predefined import CopyMap, CopyReduce, PickMap, UniqueCountReduce, UniqueSumReduce
from mrcore import Input, Job, Mapper, Reducer, Stage, UsageError
from support import SAMPLE_LOG, rows_of, run, write


class Statuses(Mapper):
    fields = ("status", "ip")

    def process(self, input, output):
        return input


class Swapped(Reducer):
    fields = ("ip", "status")

    def reduce(self, key, records):
        return records


def test_each_input_binds_on_its_own(logs):
    first = Job(mapper=Statuses, indir=logs).run(limit=1).records[0]
    Job(mapper=PickMap("ua", "ip", "status"), indir=logs, outdir="other").run(debug=True)
    inputs = [
        Input(SAMPLE_LOG, format="apache-combined"),
        "other/part-00000",
        write("plain.tsv", [first]),
    ]
    assert rows_of(Job(mapper=Statuses, indir=inputs).run(limit=1)) == [first] * 3


def test_a_file_named_twice_is_read_once():
    write("in/a.tsv", [("k",)])
    write("in/deeper/b.tsv", [("k",)])
    write("in/_hidden", [("k",)])
    write("in/.hidden/c.tsv", [("k",)])
    job = Job(indir=["in", "in/*.tsv", "./in/a.tsv"], reducer=UniqueCountReduce)
    assert rows_of(job.run(debug=True)) == [("k", "2")]


def test_wider_lines_with_no_names_get_one_warning(capsys):
    run(Statuses, None, [(200, "ip", "more")] * 500, memory="2K")
    assert capsys.readouterr().err.count("bound by position; its lines are wider (500 lines)") == 1


def test_derived_fields_are_the_same_from_a_dataset_and_from_raw_logs(logs):
    job = Job(mapper=PickMap("day", "hour", "time", "method", "path", "query", "section"))
    raw = job.run(indir=SAMPLE_LOG, format="apache-combined")
    assert raw.records == job.run(indir=logs).records
    assert raw.records[0].path.startswith("/")


@pytest.mark.parametrize("empty", ["empty.tsv", "nothing"])
def test_empty_input_gives_empty_output(empty, tmp_path):
    write("empty.tsv", b"")
    (tmp_path / "nothing").mkdir()
    for format in (None, "csv", "apache-combined"):
        job = Job(mapper=PickMap("ip", "status"), reducer=UniqueSumReduce, format=format)
        result = job.run(indir=empty, outdir="out")
        assert (result.records, result.fields) == ([], ("ip", "status"))


@pytest.mark.parametrize("content", [b"", b"\n\n"])
@pytest.mark.parametrize("reducer", [UniqueSumReduce(2, 1), CopyReduce(2, 3), Swapped])
def test_an_empty_file_is_wide_enough_for_any_reducer(reducer, content):
    assert run(None, reducer, content).records == []


def declared(base, **members):
    return type("Mine", (base,), members)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job(mapper=PickMap("staus")), "Did you mean 'status'. On offer: ip, client_id.*, day"),
        (Job(mapper=CopyMap(10)), "there is no field 9"),
        (Job(mapper=Statuses, reducer=Swapped), "declares 'ip' as field 0"),
        (Job(mapper=CopyMap, reducer=Swapped), "declares 2 fields"),
        (Job(mapper=CopyMap, reducer=UniqueSumReduce), "UniqueSumReduce: there is no field 1"),
        (Job(mapper=CopyReduce), "must be a subclass of mrcore.Mapper"),
        (Job(mapper=PickMap), "name the fields"),
        (Job(reducer=declared(Reducer)), "needs reduce"),
        (Job(reducer=declared(Reducer, start=list, add=max)), "it lacks merge, finish"),
        (Job(reducer=declared(Swapped, fields=None, order=("tme",))), "unknown field 'tme'"),
        (Job(reducer=declared(Swapped, key_field=2)), "Did you mean 'key_fields'"),
        (Job(mapper=declared(Mapper, proces=max)), "Did you mean 'process'"),
        (Job(mapper=declared(Statuses, emit=("a",))), "Did you mean 'emits'"),
        (Job(mapper=declared(Statuses, fields="ip")), r"as in \('ip',\)"),
        (Job(mapper=declared(Statuses, emits=("a", "a"))), "names 'a' twice"),
        (declared(Job, reduce=CopyReduce)(), "Did you mean 'reducer'"),
        (declared(Job, out_dir="x")(), "Did you mean 'outdir'"),
        (Job(mapper=CopyMap, stages=[Stage(CopyMap)]), "belong in a Stage"),
        (Job(stages=[(CopyMap, None)]), "list of Stage"),
        (Job(stages=[Stage(CopyMap), Stage(Statuses)]), "unknown field 'status'"),
        (declared(Job, output="x")(), "Did you mean 'outdir'"),
        (Job(outdir=3), "outdir must be a path"),
        (Job(files=[3]), "each of files must be a path"),
        (Job(hadoop_options=["a=b"]), "must be a dict"),
        (Job(reducer=declared(Swapped, key_fields="ip")), "key_fields must be"),
        (Job(reducers=0), "reducers must be"),
    ],
)
def test_refused(job, message, logs):
    with pytest.raises(UsageError, match=message):
        job.run(indir=logs)


def test_a_job_may_have_constants_and_helpers_of_its_own():
    job = declared(Job, TOP=3, filter=lambda self: "", _cache={}, indir=write("in", [("a",)]))
    assert rows_of(job().run(debug=True)) == [("a",)]


def test_unknown_settings_are_refused():
    with pytest.raises(UsageError, match="Did you mean 'workers'"):
        Job().run(worker=2)


def test_inputs_that_would_not_line_up_are_refused(logs):
    inputs = [Input(logs, mapper=Statuses), Input(logs, mapper=PickMap("ip", "status"))]
    with pytest.raises(UsageError, match="at different positions"):
        Job(indir=inputs).run()


def test_a_final_that_leads_in_a_circle_is_refused(logs):
    endless = declared(Swapped, fields=None)
    endless.final = endless
    with pytest.raises(UsageError, match="in a circle"):
        Job(reducer=endless).run(indir=logs)


def test_an_empty_list_of_inputs_does_not_mean_the_jobs_own(logs):
    with pytest.raises(UsageError, match="no input"):
        Job(indir=logs).run(indir=[])
