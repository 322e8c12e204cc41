import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mr_importers import Csv, Tsv
from mrcore import UsageError, WrongFormat

TABLE = "name,size\na,1\nb,2\n"
ROWS = [("a", "1"), ("b", "2")]


@pytest.mark.parametrize(
    ("importer", "text"),
    [
        (Csv(), TABLE),
        (Csv(), '"name","size"\r\n"a",1\r\n"b",2'),
        (Csv(), "\n \n,\nname,size\n\na,1\n,\nb,2\n"),
        (Csv(), "name,size,\na,1,\nb,2\n"),
        (Csv(), 'name, size\na, "1"\nb, 2\n'),
        (Csv(), "name,size\na,1\nname,size\nb,2\n"),
        (Csv(), "sep=;\n" + TABLE.replace(",", ";")),
        (Csv(delimiter=";"), TABLE.replace(",", ";")),
        (Csv(delimiter=r"\t"), TABLE.replace(",", "\t")),
        (Csv(skip_lines="2"), 'A "title\n\n' + TABLE),
        (Csv("name,size"), "a,1\nb,2\n"),
        (Csv("name,size"), TABLE),
        (Csv("name,size"), "size,x,name\n1,,a\n2,,b\n"),
        (Csv("name,size", skip_lines=1), "x,y\na,1\nb,2\n"),
        (Tsv(), TABLE.replace(",", "\t")),
        (Tsv(), '"name"\t"size"\n"a"\t1\n"b"\t2\n'),
    ],
)
def test_forms_of_one_table(imported, importer, text):
    result = imported(importer, text)
    assert (result.names, result.rows, result.rejects) == (("name", "size"), ROWS, [])


def test_header_names_stay_usable(imported):
    result = imported(Csv(), ', Unit price ,année,class,a,a,a_2,"x\ny"\n1,2,3,4,5,6,7,8\n')
    assert result.names == ("field0", "Unit price", "année", "class", "a", "a_3", "a_2", "x y")


def test_files_are_matched_by_name(imported):
    result = imported(Csv(), "a,b\n1,2\n", "", "c,a\n3,4\n")
    assert result.rows == [("1", "2", ""), ("4", "", "3")]


def test_one_column(imported):
    assert imported(Csv(), "word\na\nword\n").rows == [("a",), ("word",)]


@pytest.mark.parametrize(
    ("importer", "text", "cause"),
    [
        (Csv(), "Sales\n\n" + TABLE, "--skip-lines 2"),
        (Csv(), "Sales,\nby size,\n" + TABLE, "--skip-lines 2"),
        (Csv(), "Sales, by size, 2024\n" + TABLE, "--skip-lines 1"),
        (Csv(), "Sales, 2024\n\na,b,c\n1,2,3\n", "--skip-lines 2"),
        (Csv(), "name;size\na;1,5\nb;2,5\n", "--delimiter ';'"),
        (Csv(), '"name";"size"\n"a";1\n', "--delimiter ';'"),
        (Csv(), "name;size, kg;x\na;1,5;y\n", "--delimiter ';'"),
        (Csv(), TABLE.replace(",", "\t"), r"--delimiter '\t'"),
        (Tsv(), TABLE, "--delimiter ,"),
        (Csv(), "1,2\n3,4\n", "--fields"),
        (Csv(), "192.0.2.10,a\n192.0.2.11,b\n", "--fields"),
        (Csv(), TABLE.replace("\n", "\r"), "CR alone"),
        (Csv(), '"name,size\na,1\n', "cannot read the header"),
        pytest.param(Csv(), "a," * 20_000, "over 20,000 columns", id="wide"),
        (Csv(), TABLE + 'c,"3\nd,4\ne,5\n', "line 4 is never closed"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(imported, importer, text, cause):
    with pytest.raises(WrongFormat) as refusal:
        imported(importer, text)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("importer", "text", "note"),
    [
        (Csv(), "a,1\nb,2\n", "'1' became names"),
        (Csv("name,sise"), TABLE, "lacks 'sise'"),
        (Tsv(), 'a\tb\n"c ""d"""\te\n', "quotes were kept"),
    ],
)
def test_likely_mistakes_are_noted(imported, importer, text, note):
    (message,) = imported(importer, text).notes
    assert note in message


def test_bad_rows_are_rejected_and_the_rest_is_read(imported):
    result = imported(Csv(), 'name,size\na,1\nc\nd,4,x\n"e"f,5\ng,"7\nh,8\n"i",9\nj;10\nb,2\n')
    assert result.rows == ROWS
    assert result.rejects[:4] == [
        "expected 2 cells, found 1",
        "expected 2 cells, found 3",
        "text follows a closing quote",
        "a quote is not properly closed, and takes in 3 lines",
    ]
    assert "--delimiter ';'" in result.rejects[4]
    assert result.lines["rejected"] == 7


def test_a_quote_in_tsv_is_an_ordinary_character(imported):
    assert imported(Tsv(), 'a\tb\n"c\td\ne\tf"\n').rows == [('"c', "d"), ("e", 'f"')]


def test_a_spreadsheets_quotes_in_tsv_get_a_hint(imported):
    (reason,) = imported(Tsv(), 'a\tb\n"c\td"\te\nf\tg\n').rejects
    assert "use the format csv" in reason


def test_a_cell_may_be_large(imported):
    cell = "x" * 1_000_000
    assert imported(Csv(), f'a,b\n1,"{cell}"\n').rows == [("1", cell)]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.text('ab ,;"\n\té\u2028', max_size=6)] * 2), max_size=6))
def test_what_the_csv_module_writes_is_read_back(imported, pairs):
    rows = [(str(number), *pair) for number, pair in enumerate(pairs)]
    text = io.StringIO()
    csv.writer(text).writerows([("id", "x", "y"), *rows])
    assert imported(Csv(), text.getvalue()).rows == rows


@pytest.mark.parametrize(
    "options", [{"delimiter": ";;"}, {"delimiter": '"'}, {"skip_lines": "-1"}, {"thousands": "x"}]
)
def test_bad_options(options):
    with pytest.raises(UsageError, match="must be"):
        Csv(**options)


def test_zeeks_header(imported):
    top = "#separator \\x09\n#set_separator\t,\n#path\tconn\n"
    first = "#fields\tts\tid.orig_h\n#types\ttime\taddr\n1709460930.25\t::1\n#close\t2024\n"
    result = imported(Tsv(), top + first + top + "#fields\tproto\tts\nudp\t-\n")
    assert (result.names, result.rejects) == (("ts", "id.orig_h", "proto"), [])
    assert result.rows == [("1709460930.25", "::1", ""), ("-", "", "udp")]
    assert result.column("day") == ["2024-03-03", ""]
    assert imported(Tsv("id.orig_h"), top + first).rows == [("::1",)]


@pytest.mark.parametrize(
    ("thousands", "numbers", "others"),
    [
        (",", {"1,200": "1200", "-1,234,567.50": "-1234567.50", "1,20,000": "120000"}, "1,2|0,123"),
        (".", {"1.200,5": "1200.5", "1,50": "1.50"}, "1.5|3.3.2024|192.168.100.200"),
        (" ", {"1\u202f200,5": "1200.5", "1 200.5": "1200.5"}, "1 2|a 200"),
        ("'", {"1\u2019200.5": "1200.5"}, "1,200"),
    ],
)
def test_thousands(imported, thousands, numbers, others):
    result = imported(Tsv("a", thousands=thousands), [*numbers, *others.split("|")])
    assert result.column("a") == [*numbers.values(), *others.split("|")]


def test_a_quote_may_not_take_in_any_number_of_lines(imported):
    with pytest.raises(WrongFormat, match=r"line 4 is never closed.* 100001 lines or more"):
        imported(Csv(), TABLE + 'c,"3\n' + "d,4\n" * 200_000 + '"e",5\n')


def test_a_row_of_endless_cells_is_rejected_unsplit(imported):
    commas = "ab," * 200_000
    result = imported(Csv("a,b"), [commas, f'c,"{commas}"'])
    assert (result.rejects, result.rows) == (["the row has over 100,000 cells"], [("c", commas)])
