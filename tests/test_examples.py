import gzip
import os

import pytest

from questions import QUERIES, answer
from support import EXAMPLES, ROOT, mr, output

SHARED = ROOT.parent / "shared"
CLASSICS = ["ip", "ip_size", "ip_result", "ip_ua", "hour", "section", "top_file"]


@pytest.mark.parametrize("name", QUERIES)
def test_agrees_with_sqlite(name, logs):
    os.symlink(logs, "logs")
    os.symlink(EXAMPLES, "examples")
    mr("run", f"examples/{name}.py")
    assert sorted(output(name.replace("_", "-")).decode().splitlines()) == answer(QUERIES[name])


@pytest.mark.parametrize(
    ("arguments", "query"),
    [
        (["--by", "path", "--top", 10], QUERIES["top_urls"]),
        (["--by", "day", 'visitors=Distinct("ip")'], QUERIES["visitors"]),
        (
            ["--by", "section", *(f'p{q}=Quantile("result_size", 0.{q})' for q in (50, 95))],
            QUERIES["quantiles"],
        ),
        ([], "SELECT COUNT(*) FROM hits"),
        (
            ["--by", "ip", "--by", "status", "--top", 5, 'Sum("result_size")', "n=Count"],
            """SELECT ip, status, SUM(size), COUNT(*) FROM hits
            GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 5""",
        ),
        (
            ["--where", "status=200", "--where", r"path~\.html$", "--where", "section!=docs"],
            """SELECT COUNT(*) FROM hits
            WHERE status = '200' AND path LIKE '%.html' AND section != 'docs'""",
        ),
    ],
)
def test_summarize_agrees_with_sqlite(arguments, query, logs):
    assert sorted(mr("summarize", "-i", logs, *arguments).stdout.splitlines()) == answer(query)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if not (SHARED / "logs/site").is_dir():
        pytest.skip("the Ruby MRToolkit's sample logs are not beside the checkout")
    directory = tmp_path_factory.mktemp("site") / "logs"
    said = mr("import", "apache-combined", SHARED / "logs/site", "-o", directory).stderr
    assert said.startswith("207,815 records in, 207,815 out, 0 bad;")
    return directory


@pytest.mark.parametrize("name", CLASSICS)
def test_gives_the_ruby_toolkits_bytes_on_its_logs(name, site):
    expected = gzip.decompress((SHARED / f"cases/site-expected/{name}.tsv.gz").read_bytes())
    for source in (["-i", site], ["-i", SHARED / "logs/site", "--format", "apache-combined"]):
        mr("run", EXAMPLES / f"{name}.py", *source, "-o", "out")
        assert output("out") == expected
