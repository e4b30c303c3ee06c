import pytest

from treeprobe.tasks.reporting.markup import page
from treeprobe.tasks.reporting.pages import Paragraph


@pytest.mark.parametrize(
    ("template", "warning", "plain"),
    [
        ("report.html", '<p class="warning"><b>Warning:</b> gpt2 lacks a word</p>', "<p>Plain.</p>"),
        ("report.md", "\n> **Warning:** gpt2 lacks a word\n", "\nPlain.\n"),
    ],
)
def test_a_warning_is_called_one_and_keeps_its_spelling(template, warning, plain):
    text = page(template, "Title", [Paragraph("gpt2 lacks a word", warning=True), Paragraph("Plain.")])
    assert warning in text
    assert plain in text
