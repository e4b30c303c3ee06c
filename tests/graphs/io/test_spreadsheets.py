import csv
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import InputError
from treeprobe.graphs.io.spreadsheets import read_rows, read_table

ROWS = [{"name": "Zoë", "note": "tall, and; kind"}, {"name": "Ivo", "note": 'says "hi"'}]


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return [row for _, row in read_table(tmp_path / "t.csv", ["name", "note"])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        'name,note\nZoë,"tall, and; kind"\nIvo,"says ""hi"""\n',
        'sep=;\r\nNote;NAME;;\r\n"tall, and; kind";Zoë;;\r\n;;;\r\n"says ""hi""";Ivo;;',
        'Names, by note\n\nname\tage\tnote\nZoë\t3\ttall, and; kind\n\nIvo\t\tsays "hi"\n\n',
        'name, note \n Zoë , "tall, and; kind" \nname,note\nIvo, says "hi"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert table(tmp_path, text, encoding) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("title\nname,nose\na,b\n", ":2: the header has no column 'note'"),
        ("name,note,Name\na,b,c\n", ":1: two columns are named 'name'"),
        ("name,note\n", ":1: has a header but no rows"),
        ("name,note\na,b\nc,d, e\n", ":3: the row has 3 cells, not 2; put quotes round a cell that holds a comma"),
        ("name,note,\nc,d,e\n", ":2: the row has 3 cells"),
        ("name,note\na,b\n\nc\n", ":4: the row has no note"),
        ('name,note\na,"b\nc,d\n', ":2: cannot read the row"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)


CELLS = st.text("ab,;\"' é", min_size=1, max_size=8).map(str.strip).filter(lambda cell: cell.strip(" ,;"))


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=40), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("name", "note"), *rows])
    assert [tuple(row.values()) for row in table(tmp_path_factory.mktemp("t"), stream.getvalue())] == rows


def test_rows_without_a_header_keep_stray_quotes_and_lose_a_title(tmp_path):
    (tmp_path / "t").write_text('My items\n1\t" Go , now\tis\n\n2\t"Stop" , she said\tare\n3\tonly two\n')
    rows = read_rows(tmp_path / "t", 3)
    assert [next(rows), next(rows)] == [(2, ["1", '" Go , now', "is"]), (4, ["2", '"Stop" , she said', "are"])]
    with pytest.raises(InputError, match=":5: cell 3 of 3 is empty"):
        next(rows)


@pytest.mark.parametrize("plain_rows", [0, 20_000])
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_excels_windows_1252_is_read(tmp_path, plain_rows):
    text = "name;gender\r\n" + "Alice;f\r\n" * plain_rows + "Zoë;f\r\nO\u2019Neill;m\r\n"
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert [row["name"] for _, row in read_table(tmp_path / "a", ["name"])][-2:] == ["Zoë", "O\u2019Neill"]
    assert [row[0] for _, row in read_rows(tmp_path / "a", 2)][-2:] == ["Zoë", "O\u2019Neill"]


def test_a_cyrillic_code_page_is_refused(tmp_path):
    (tmp_path / "a").write_bytes("name,gender\nЮлия,f\nПётр,m\nЛюдмила,f\nДмитрий,m\n".encode("cp1251"))  # noqa: RUF001
    with pytest.raises(InputError, match="a:2: is not UTF-8"):
        list(read_table(tmp_path / "a", ["name"]))


def test_another_code_page_that_passes_for_windows_1252_is_shown_in_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="t.csv: .*Windows-1252.*'Ji\xf8\xed'") as caught:
        table(tmp_path, "name,note\nIvo,it\u2019s him\nJi\u0159\xed,a\nZo\xeb,b\n", "cp1250")
    assert len(caught) == 1


@pytest.mark.parametrize("separator", ",;\t")
def test_curly_quotes_round_a_cell_act_as_straight_ones(tmp_path, separator):
    text = '“name”|“note”\n“Ann”| „tall, and; kind“\nBo|"said, “hi”, twice"\n“Cy” or “Si”|“ Go ”\n'
    assert [tuple(row.values()) for row in table(tmp_path, text.replace("|", separator))] == [
        ("Ann", "tall, and; kind"),
        ("Bo", "said, “hi”, twice"),
        ("“Cy” or “Si”", "“ Go ”"),
    ]


@pytest.mark.parametrize(
    ("name", "member", "advice"),
    [
        ("a.xlsx", "[Content_Types].xml", "save the sheet as CSV"),
        ("renamed.csv", "xl/workbook.xml", "save the sheet as CSV"),
        ("a.docx", "word/document.xml", "save it as plain text"),
        ("a.zip", "names.csv", "unpack it"),
    ],
)
def test_a_workbook_is_to_be_saved_as_csv(tmp_path, name, member, advice):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr(member, "")
    with pytest.raises(InputError, match=advice):
        list(read_table(tmp_path / name, ["name"]))
