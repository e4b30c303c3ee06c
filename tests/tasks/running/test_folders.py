from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from treeprobe.graphs import InputError
from treeprobe.tasks.reporting.pages import Entry, Grid, Heading, Paragraph, Picture
from treeprobe.tasks.running.folders import Report, csv_tables, study_folder, write_report

HOSTILE = '=<script>"x"</script> | *a* ![b](c) `d` &amp; $e$ \\input{f} 5%'


def blocks(text):
    grid = Grid("grid", text, [text], [[Entry(text, text, strong=True)]])
    return [Heading(text), Paragraph(text), grid, Picture("picture", text, {"svg": b"<svg/>"})]


def elements_and_text(html):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, [name for name, _ in attributes]))

        def handle_data(self, data):
            text.append(data)

    tags, text = [], []
    Reader().feed(html)
    return tags, "".join(text)


def test_users_text_stays_text_in_every_format(tmp_path):
    for name, text in {"plain": "plain", "hostile": HOSTILE}.items():
        write_report(tmp_path / name, Report(text, {}, blocks(text), csv_tables({"rows": [{"name": text}]}, "rows")))
    for page, render in {"report.html": str, "report.md": MarkdownIt().enable("table").render}.items():
        (plain_tags, plain_text), (tags, text) = (
            elements_and_text(render((tmp_path / name / page).read_text("utf-8"))) for name in ("plain", "hostile")
        )
        assert (tags, text) == (plain_tags, plain_text.replace("plain", HOSTILE))
    assert (tmp_path / "hostile/tables/rows.csv").read_text().startswith("name\n\"'=<script>")
    assert r"\&amp; \$e\$ \textbackslash{}input\{f\} 5\%" in (tmp_path / "hostile/tables/grid.tex").read_text()


def test_a_report_that_would_change_is_moved_aside_whole(tmp_path):
    assert write_report(tmp_path, Report("first", {}, blocks("a")))["earlier_report"] is None
    (tmp_path / "report.md").unlink()
    assert write_report(tmp_path, Report("first", {}, blocks("a")))["earlier_report"] is None
    assert write_report(tmp_path, Report("second", {}, []))["earlier_report"] == str(tmp_path / "earlier/1")
    assert (tmp_path / "earlier/1/report.md").read_text().startswith("# first")
    assert (tmp_path / "earlier/1/figures/picture.svg").exists()
    assert {path.name for path in tmp_path.iterdir()} == {"earlier", "report.html", "report.md", "results.json"}


def test_a_folder_with_other_peoples_files_is_refused(tmp_path):
    (tmp_path / "figures").mkdir()
    with pytest.raises(InputError, match="already holds a figures"), study_folder(tmp_path):
        pass
