import csv
import zipfile
from datetime import time

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from wuglab.common.errors import InputError
from wuglab.common.tables import read_table
from wuglab.common.tables.headers import MAX_COLUMN_COUNT, MAX_ROW_COUNT
from wuglab.common.tables.reader import MAX_BYTE_COUNT
from wuglab.common.tables.workbook import MAX_UNPACKED_BYTE_COUNT

EXPECTED_ROWS = [{"word": "no", "mean_rating": "007"}, {"word": "NA", "mean_rating": "8:12"}]


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="items.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


def write_workbook(directory, styles=(), merged_ranges=(), **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, style in styles:
            sheet[cell].number_format = style
        for cell_range in merged_ranges:
            sheet.merge_cells(cell_range)
    book.save(directory / "items.xlsx")
    return directory / "items.xlsx"


@pytest.mark.parametrize("required_columns", [(), ("word",), ("Word", "mean rating")])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("word,mean_rating\nno,007\nNA,8:12", [2, 3]),
        ("\ufeffword,mean_rating\r\nno,007\r\nNA,8:12\r\n", [2, 3]),
        ("word,mean_rating\rno,007\rNA,8:12\r", [2, 3]),
        ("word;mean_rating\nno;007\nNA;8:12\n", [2, 3]),
        ("word\tmean_rating\nno\t007\nNA\t8:12\n", [2, 3]),
        (' WORD , "Mean  Rating" \n no , 007\nNA,8:12 \n', [2, 3]),
        ("\n,word,,mean_rating,\n,,,,\n,no,,007,\n\n,NA,,8:12\n,,,,\n", [4, 6]),
        ("My items\nword,mean_rating\nno,007\nNA,8:12\n", [3, 4]),
        ("My items,\n,\nword,mean_rating\nno,007\nNA,8:12\n", [4, 5]),
        ("Items, pilot, May\nword;mean_rating\nno;007\nNA;8:12\n", [3, 4]),
        ("sep=;\r\nword;mean_rating\r\nno;007\r\nNA;8:12\r\n", [3, 4]),
    ],
)
def test_formatting_variants_give_the_same_rows(write_file, text, lines, required_columns):
    table = read_table(write_file(text), required_columns=required_columns)
    assert (table.columns, table.rows, table.line_numbers) == (["word", "mean_rating"], EXPECTED_ROWS, lines)


@pytest.mark.parametrize(
    ("text", "required_columns", "cells"),
    [
        ("x\ndax\n", (), ["dax"]),
        ("x\n\ndax\nriff\n", (), ["dax", "riff"]),
        ("x\n1,5\n2,5\n", (), ["1,5", "2,5"]),
        ("x\nleft, then up\nabove\nbelow\n", (), ["left, then up", "above", "below"]),
        ("x\nleft, up\nright, down\n", ("x",), ["left, up", "right, down"]),
        ('x\n"left, up"\n"right, down"\n', (), ["left, up", "right, down"]),
        ("My words\n\nx\ndax\n", (), ["dax"]),
        ("# exported: today\n# by: me\nx\ndax\n", (), ["dax"]),
        ("Words\nx\ndax\n", ("x",), ["dax"]),
    ],
)
def test_single_column_is_not_split(write_file, text, required_columns, cells):
    assert read_table(write_file(text), required_columns=required_columns).rows == [{"x": cell} for cell in cells]


def test_a_cell_with_a_line_break_does_not_shift_later_lines(write_file):
    assert read_table(write_file('a,b\n"one\ntwo",1\nthree,2\n')).line_numbers == [2, 4]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.text('ab1,;\t"\n é', max_size=5).map(str.strip)] * 2).filter(any), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([(), ("word",)]),
)
@example([("", ';1\n"'), (";\n1", ";1")], ",", ())
def test_csv_writer_output_round_trips(tmp_path_factory, rows, separator, required_columns):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("word", "note"), *rows])
    assert [tuple(row.values()) for row in read_table(path, required_columns=required_columns).rows] == rows


def test_decimal_points_and_commas_are_parsed(write_file):
    table = read_table(write_file("point;comma\n1.234;1,234\n−2;0,5\n1e-4;-,25\n"))
    assert [table.parse_number(index, "point") for index in range(3)] == [1.234, -2, 0.0001]
    assert [table.parse_number(index, "comma") for index in range(3)] == [1.234, 0.5, -0.25]


@pytest.mark.parametrize(
    ("cell", "other", "cause"),
    [
        ("many", "1", "is not a number"),
        ("nan", "1", "is not a number"),
        ("1e999", "1", "is not a number"),
        ("1_0", "1", "is not a number"),
        ("", "1", "is empty"),
        ("1,234", "1", "could be 1234 or 1.234"),
        ("1.234", "0,5", "could be 1234 or 1.234"),
    ],
)
def test_a_bad_number_is_located(write_file, cell, other, cause):
    with pytest.raises(InputError, match=f"items.csv:4: n: .*{cause}"):
        read_table(write_file(f"word;n\ndax;{other}\n\nriff;{cell}\n")).parse_number(1, "n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "items.csv: the file is empty"),
        (",,\n \n", "items.csv: the file is empty"),
        ("word,n\n", ":1: there are no rows"),
        ("word,n, Word\na,1,b\n", ':1: 2 columns are named "word"'),
        ("word,n\na,1\nword,n\nb,2\n", ":3: the header .* is repeated"),
        ("word,n\na,1\nb\n", ":3: the row ends after 1 of the 2"),
        ("word,n\na,1,5\nb,2,5\n", ':2: "5" is in column 3'),
        ("word,\na,b\nc,d\n", ':2: "b" is in column 2'),
        ('word,n\na,1\nb,"2\nc,3\n', ":3: a quotation mark is never closed"),
        ("wrod,n\na,1\n", ':1: no column is named "word".*Did you mean "wrod"'),
        ("word,n\na,1\ncafé,2\n".encode("cp1252"), ":3: the file is not UTF-8"),
        ("word,n\na,1\n".encode("utf-16"), ":1: the file is not UTF-8"),
        ("word,n\na,1\n".encode("utf-16-le"), ":1: the file is not UTF-8"),
    ],
)
def test_broken_files_name_the_line_and_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file(content), required_columns=["word"])


def test_files_that_cannot_be_opened(tmp_path, write_file):
    for path, cause in [
        (tmp_path / "absent.csv", "cannot be opened"),
        (tmp_path, "cannot be opened"),
        (write_file("a\nb\n", "old.xls"), "Save it as .xlsx"),
        (write_file("a\nb\n", "text.xlsx"), "not a readable workbook"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_table(path)


def test_oversized_files_are_rejected(write_file, tmp_path):
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(MAX_UNPACKED_BYTE_COUNT + 1))
    for path, unit in [
        (write_file(b"a" * (MAX_BYTE_COUNT + 1), "bytes.csv"), "bytes"),
        (write_file("a\n" * (MAX_ROW_COUNT + 1), "rows.csv"), "rows"),
        (write_file("a," * MAX_COLUMN_COUNT + "a\n", "columns.csv"), "columns"),
        (tmp_path / "big.xlsx", "bytes"),
    ]:
        with pytest.raises(InputError, match=f"over the limit of [0-9,]+ {unit}"):
            read_table(path)


def test_workbook_cells_read_as_the_sheet_shows_them(tmp_path):
    cells = [3.0, 0.1 + 0.2, 7, 1.5, 0.25, True, time(8, 12), " no ", "007"]
    rows = [["Pilot items"], [], [None, "Label", "Note"], *([None, cell] for cell in cells)]
    styles = [("B6", "000"), ("B7", "0.00"), ("B8", "0%"), ("B10", "h:mm")]
    table = read_table(write_workbook(tmp_path, styles, items=rows))
    assert [row["label"] for row in table.rows] == ["3", "0.3", "007", "1.50", "25%", "TRUE", "8:12", "no", "007"]
    assert table.columns == ["label", "note"]
    assert table.line_numbers == list(range(4, 13))


def test_sheet_is_selected_by_required_columns(tmp_path):
    path = write_workbook(tmp_path, raters=[["Read me"], ["first"]], blank=[], items=[["word"], ["dax"]])
    assert read_table(path, required_columns=["word"]).rows == [{"word": "dax"}]
    with pytest.raises(InputError, match="any of these sheets: raters, items"):
        read_table(path)


@pytest.mark.parametrize(("cell", "cause"), [("=1+1", "a formula with no saved result"), ("#REF!", "#REF!")])
def test_a_cell_without_a_value_is_not_read_as_blank(tmp_path, cell, cause):
    with pytest.raises(InputError, match=f"items.xlsx:2: cell B2 holds {cause}"):
        read_table(write_workbook(tmp_path, items=[["word", "n"], ["dax", cell]]))


def test_note_beside_a_single_column_is_not_the_header(write_file):
    with pytest.raises(InputError, match=':3: "check this" is in column 2'):
        read_table(write_file("word,\ndax,\nriff,check this\nblick,\n"))


@pytest.mark.parametrize(
    ("value", "style", "expected"),
    [
        (1.62, "0", "1.62"),
        (-0.625, "0.0", "-0.625"),
        (7.5, "000", "007.5"),
        (1200, "0.0", "1200.0"),
        (0.254, "0%", "25.4%"),
        (0.07, "0%", "7%"),
        (1e-7, "0.00", "0.0000001"),
        (1234.5, "#,##0", "1234.5"),
        (time(8, 12, 30), "h:mm", "8:12:30"),
    ],
)
def test_number_format_does_not_round_the_stored_value(tmp_path, value, style, expected):
    assert read_table(write_workbook(tmp_path, [("A2", style)], items=[["x"], [value]])).rows == [{"x": expected}]


MERGED_ROWS = [["Title"], ["word", "answer", "note"], ["dax", "left"], ["wug"], ["fep", "right"], ["zup"], ["kiv"]]


def test_cells_merged_down_a_column_apply_to_each_row(tmp_path):
    table = read_table(write_workbook(tmp_path, merged_ranges=["A1:C1", "B3:B4", "B5:B6"], items=MERGED_ROWS))
    assert [row["answer"] for row in table.rows] == ["left", "left", "right", "right", ""]


@pytest.mark.parametrize("cell_range", ["B3:C3", "A5:C5", "B2:B3"])
def test_cells_merged_across_columns_or_with_the_header_are_refused(tmp_path, cell_range):
    with pytest.raises(InputError, match=f"the merged cells {cell_range}"):
        read_table(write_workbook(tmp_path, merged_ranges=[cell_range], items=MERGED_ROWS))


@pytest.mark.parametrize("columns", [["word"], ["word", "shape"]])
@pytest.mark.parametrize("file_name", ["items.csv", "items.xlsx"])
def test_index_column_of_pandas_is_ignored(tmp_path, columns, file_name):
    frame = pd.DataFrame({"word": ["dax", "wug", "fep"], "shape": ["cow", "hat", "mug"]}, index=[4, 0, 4])[columns]
    write_frame = frame.to_csv if file_name.endswith("csv") else frame.to_excel
    write_frame(tmp_path / file_name)
    assert read_table(tmp_path / file_name).rows == frame.to_dict("records")


def test_only_row_numbers_may_be_unnamed(write_file):
    assert read_table(write_file('"";"word"\n"1";"dax"\n"2";"wug"\n')).rows == [{"word": "dax"}, {"word": "wug"}]
    with pytest.raises(InputError, match=':2: "dax" is in column 1'):
        read_table(write_file(",shape,answer\ndax,cow,left\nwug,hat,right\n"))


def test_full_width_number(write_file):
    assert read_table(write_file("x\n－０．６２\n")).parse_number(0, "x") == -0.62
