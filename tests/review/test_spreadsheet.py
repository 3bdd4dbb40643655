import csv

import pytest

from plangate.review.spreadsheet import csv_line


def read_back(*cells, **dialect):
    (row,) = csv.reader([csv_line(cells)], **dialect)
    return row


@pytest.mark.parametrize(
    "cell",
    [
        *("=1+1", "+1", "-1", "@SUM(A1)", " =1", "\uff1d1", "#N/A", "'quoted"),
        *("0012345", "1234e56", "41 43", ".5", "$5", "(5)", "2026-03-01T14:00:00Z", "Mar-1", "sept2", "TRUE"),
    ],
)
def test_p7_what_a_spreadsheet_would_interpret_is_marked_as_text(cell):
    assert read_back(cell) == [f"'{cell}"]


def test_ordinary_text_is_left_as_it_is():
    cells = ["", "ada42", "mark", "truest", 'aws_instance.web["a,b"]', '{"a": "=1"}', "infra/zürich"]
    assert read_back(*cells) == cells


def test_p7_no_separator_inside_a_cell_begins_a_formula():
    assert read_back("\t=1", "\r=1", "a\n=1") == [r"'\t=1", r"'\r=1", r"a\n=1"]
    assert read_back("a", "b;=1;", delimiter=";")[1] == "'=1"
