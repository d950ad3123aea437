import csv
import io

import openpyxl
import pytest

ROWS = [
    ("Zoë", 1.5, 1200.25),
    ("=1+2", 1.25, 1100.5),
    ("Müller, Jörg", 2, 1150),
    ("d", -8.5, 5200.75),
    ("e", -9, 5100.5),
    ("f", -8.75, 5000),
]


def table(separator=",", number=str, header=("name", "size", "price")):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [*[header] * bool(header), *((name, *map(number, rest)) for name, *rest in ROWS)]
    )
    return text.getvalue()


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "content",
    [
        table().encode(),
        table().encode("utf-8-sig"),
        table("\t").encode("utf-16"),
        table(";", lambda x: str(x).replace(".", ",")).encode("cp1252"),
        table(";", german).encode(),
        table(",", german).encode(),
        table(",", lambda x: f"${x:,.2f}".replace("$-", "−$")).encode(),
        table(header=None).encode(),
        table(header=("name", 2023, 2024)).encode(),
        ("sep=|\n" + table("|")).encode(),
        (
            "Prices, by size\r\n\r\n"
            + table().replace("\nd,", "\n,,\r\nd,")
            + "Total,-21.5,18752\r\n\r\nSource: us\r\n"
        ).encode(),
        ("Survey;;\nYear;2024;\n" + table(";")).encode(),
    ],
)
def test_tables_as_people_save_them(tmp_path, command, content):
    (tmp_path / "clean.csv").write_text(table(), "utf-8")
    (tmp_path / "t.csv").write_bytes(content)
    found = []
    for name in ("clean", "t"):
        assert (
            command("cluster", tmp_path / f"{name}.csv", "-c", 2, "-o", tmp_path / f"{name}.xlsx")[
                0
            ]
            == 0
        )
        found.append(list(openpyxl.load_workbook(tmp_path / f"{name}.xlsx").active.values)[1:])
    assert found[1] == found[0]
    assert [row[:4] for row in found[1]] == [(*row, i // 3) for i, row in enumerate(ROWS)]


def test_a_workbook_and_formulas_that_stay_text(tmp_path, command):
    book = openpyxl.Workbook()
    for row in [
        ["Title"],
        [],
        ["id", "name", "size", "price"],
        *([10 * i, *row] for i, row in enumerate(ROWS)),
    ]:
        book.active.append(row)
    book.active["B5"].data_type = "s"
    book.save(tmp_path / "t.xlsx")
    status, out, errors = command("cluster", tmp_path / "t.xlsx", "-c", 2)
    assert status == 0 and "on size, price; not on id, name" in errors
    assert out.splitlines()[0] == "id,name,size,price,class,membership_0,membership_1"
    assert out.splitlines()[2].startswith("10,'=1+2,1.25,1100.5,0,") and out.splitlines()[
        4
    ].startswith("30,d,-8.5,")
    command("cluster", tmp_path / "t.xlsx", "-c", 2, "-o", tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B3"]
    assert (cell.value, cell.data_type) == ("=1+2", "s")
    assert command("cluster", tmp_path / "t.xlsx", "-o", tmp_path / "t.xlsx")[0] == 2


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (
            "a;b\n1.234;5\n2.345;6\n9.876;7\n",
            "line 2, column 'a': '1.234' could be 1.234 or 1234",
            "--decimal ,",
        ),
        ("a,b\n1,2\n3,\n5,6\n7,9\n", "line 3, column 'b' is empty", "--skip-missing"),
        ("a,b\n1,2\n3,4O\n5,6\n", "line 3, column 'b' is '4O'", "--columns a"),
        ("a,b\n1,2O\n3,4\n5,6\n", "line 2, column 'b' is '2O'", "--columns a"),
        ("a;b\n1,5;2\n3.5;4\n5,5;6\n", "line 3, column 'a' is '3.5'", "--columns 2"),
        ("a,b\n1,2\n3,4,5\n5,6\n7,8\n", "line 3, has 3 cells", None),
        ("n,a,b\nx,<0.1,<0.1\ny,1,3\nz,5,6\n", "line 2, column 'a' is '<0.1'", None),
        ("1,,3\n1,3,4\n9,9,4\n9,8,1\n", "line 1, column 'column 2' is empty", "--skip-missing"),
        ("n,a,b\nx,,\ny,1,3\nz,5,6\n", "line 2, column 'a' is empty", "--skip-missing"),
        ("n,a,b\ny,1,3\nz,5,6\nv,,\n", "line 4, column 'a' is empty", "--skip-missing"),
        ("a,b\n", "no rows of numbers", None),
    ],
)
def test_doubt_is_an_error_with_a_remedy(tmp_path, command, text, message, remedy):
    (tmp_path / "t.csv").write_text(text)
    status, out, errors = command("cluster", tmp_path / "t.csv", "-c", 2)
    assert status == 1 and message in errors and not out
    if remedy:
        assert command("cluster", tmp_path / "t.csv", "-c", 2, *remedy.split())[0] == 0


@pytest.mark.parametrize("before", [0, 200, 30_000])
@pytest.mark.parametrize("name", ["Łódź", "é", "°C"])
def test_valid_utf8_is_read_as_utf8(tmp_path, command, before, name):
    rows = "".join(f"r{i},{i * 1.5}\n" for i in range(before + 3))
    (tmp_path / "t.csv").write_text(f"n,x\n{rows}{name},1\n", "utf-8")
    assert command("cluster", tmp_path / "t.csv", "-c", 2)[1].splitlines()[-1].startswith(name)


def test_one_column_with_decimal_commas(tmp_path, command):
    (tmp_path / "t.csv").write_text("length\n1,5\n1,75\n9,5\n9,25\n")
    assert "centre 1.62" in command("cluster", tmp_path / "t.csv", "-c", 2)[2]


def test_relation_prints_the_groups_at_each_level(tmp_path, command):
    (tmp_path / "t.csv").write_text("who,a,b\nA,90,80\nB,88,81\nC,20,30\nD,22,29\n")
    status, out, _ = command(
        "cluster", tmp_path / "t.csv", "--method", "relation", "-o", tmp_path / "out.csv"
    )
    assert status == 0 and len(out.splitlines()) == 4 and "* λ = 0.9423    2  {A, B} {C, D}" in out
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[-1] == "D,22,29,1"


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Größe,Höhe", "cp1252"),
        ("côté,prix €", "cp1252"),
        ("città,età", "cp1252"),
        ("длина,ширина", "cp1251"),
        ("长度,宽度", "gb18030"),
        ("長さ,幅", "cp932"),
        ("côté,prix €", "utf-8"),
        ("Größe,Höhe", "utf-16-le"),
    ],
)
def test_a_few_words_among_many_numbers_tell_the_encoding(tmp_path, command, names, encoding):
    rows = "".join(f"{i * 7 % 13}.5,{i * 31 % 97}\r\n" for i in range(400))
    (tmp_path / "t.csv").write_bytes(f"{names}\r\n{rows}".encode(encoding))
    assert command("cluster", tmp_path / "t.csv", "-c", 2, "-o", tmp_path / "out.csv")[0] == 0
    assert (tmp_path / "out.csv").read_text("utf-8-sig").startswith(names)


BODY = "a,1.5,2.5\nb,1.25,3.5\nc,9.5,9.5\nd,9.25,8.5\n"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"n,x,y\n{BODY}Total,21.5,24\nStd. dev.,4.6,3.5\nMin,1.25,2.5\n", "a b c d"),
        (f"n,x,y\n{BODY}Max,5,5\n", "a b c d Max"),
        (f"n,x,y\n{BODY}Mean,5.4,6\n", "a b c d"),
        (f"n,x,y\n{BODY}N,5,5\nN,6,6\n", "a b c d N N"),
        (f"n,x,y\n,mm,kg\n{BODY}# by us\n", "a b c d"),
        (f"n,x,y\n#1,1,\n{BODY}#2,,\n", "#1 a b c d #2"),
        (f"n,x,y\nAda,n/a,n/a\n{BODY}", "Ada a b c d"),
    ],
)
def test_which_lines_are_rows(tmp_path, command, text, names):
    (tmp_path / "t.csv").write_text(text)
    out = command("cluster", tmp_path / "t.csv", "-c", 2, "--skip-missing")[1]
    assert [line.split(",")[0] for line in out.splitlines()] == ["n", *names.split()]


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (f"nm,450,550\n{BODY}", "line 1 (nm, 450, 550), may be a row, or the names", "--header"),
        (f",2.5,4.5\n{BODY}", "may be a row, or the names", "--header"),
        (
            f"n,x,y\n{BODY}Subtotal,21.5,24\n{BODY}",
            "line 6 (Subtotal, 21.5, 24), may be a row or",
            None,
        ),
        (f"n,x,y\n{BODY}Mean,5.4,6\nSkew,0,1\n", "line 6 (Mean, 5.4, 6), may be a row or", None),
        (f"n,x,y\n{BODY}Yhteensä,21.5,24\n", "is the sum of the rows above", None),
        (f"n,x,y\nAda,absent,absent\n{BODY}", "line 2, column 'x' is 'absent'", None),
        (f"n,x,y\nz,1,1\nAda,ill,ill\n{BODY}", "line 3, column 'x' is 'ill'", None),
        ("x,y\n1,3 kg\n2,4.5 kg\n9,8 kg\n", "has 'kg' beside each number", "--columns x"),
        (f"n,x,y\n{BODY}Average,1,9\n", "may be a row or a statistic", "--no-totals"),
        (f"n,x,y\n{BODY}SE,1,9\nN,2,8\n", "may be a row or a statistic", "--no-totals"),
        (f"n,x,y\n{BODY}North Total,1,9\n", "may be a row or a total", "--no-totals"),
        ("Sample,4,5\na,3,6\nb,5,2\nc,9,9\n", "may be a row, or the names", "--header"),
        ("pupil,x\n40817,1\n21734,2\n55120,9\n", "may number the rows", "--columns 2"),
    ],
)
def test_a_row_or_column_in_doubt_stops_it(tmp_path, command, text, message, remedy):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    status, out, errors = command("cluster", tmp_path / "t.csv", "-c", 2)
    assert status == 1 and message in errors and not out
    if remedy:
        assert command("cluster", tmp_path / "t.csv", "-c", 2, *remedy.split())[0] == 0


@pytest.mark.parametrize("title", ["PatientID", "sample_id", "Order No.", "zip"])
def test_a_column_of_ids_is_no_measurement(tmp_path, command, title):
    (tmp_path / "t.csv").write_text(f"x,{title},humid\n1,70,2\n2,500,3\n9,71,9\n")
    assert f"on x, humid; not on {title}" in command("cluster", tmp_path / "t.csv", "-c", 2)[2]


def test_a_long_table_is_checked_to_its_end(tmp_path, command):
    rows = [f"{i};{i % 7};{i % 11}\n" for i in range(9000)]
    (tmp_path / "t.csv").write_text("".join(["k;a;b\n", *rows]))
    status, out, errors = command("cluster", tmp_path / "t.csv")
    assert status == 0 and "on a, b; not on k" in errors and out.count("\n") == 9001
    rows[8001] = "8001;1.500;2\n"
    (tmp_path / "t.csv").write_text("".join(["k;a;b\n", *rows]))
    assert "line 8003, column 'a': '1.500' could be" in command("cluster", tmp_path / "t.csv")[2]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("flags", [[], ["--method", "relation"]])
def test_only_its_own_file_is_replaced(tmp_path, command, name, flags):
    (tmp_path / "t.csv").write_text(f"n,x,y\n{BODY}")
    call = "cluster", tmp_path / "t.csv", "-c", 2, "-o", (out := tmp_path / name), *flags
    assert [command(*call)[0] for _ in range(2)] == [0, 0]
    if name.endswith("xlsx"):
        book = openpyxl.load_workbook(out)
        book.create_sheet("my chart")
        book.save(out)
    else:
        out.write_bytes(out.read_bytes().replace(b"a,", b"Ada,"))
    before, (status, _, errors) = out.read_bytes(), command(*call)
    assert status == 2 and "left alone" in errors and out.read_bytes() == before


def test_no_cell_is_cut_short_or_spoils_a_workbook(tmp_path, command):
    call = "cluster", tmp_path / "t.csv", "-c", 2, "-o"
    (tmp_path / "t.csv").write_text(f'n,x,y\n{BODY}"e\uffff\a\tf\ng",1,1\n', "utf-8")
    command(*call, tmp_path / "a.xlsx")
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A6"].value == "e\\uffff\\x07\tf\ng"
    (tmp_path / "t.csv").write_text(f"n,x,y\n{BODY}{'e' * 200_000},1,1\n")
    status, _, errors = command(*call, tmp_path / "b.xlsx")
    assert status == 1 and "write a .csv" in errors and len(list(tmp_path.iterdir())) == 2
    command(*call, tmp_path / "b.csv")
    assert "e" * 200_000 in (tmp_path / "b.csv").read_text()
