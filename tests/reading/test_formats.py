import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from foldcast.errors import DataError
from foldcast.reading import FILE, ROW, UNREADABLE, Column, Layout, delimited, limits
from foldcast.reading.formats import damage_explained

CLEAN = """\
timestamp,Asset_ID,Open,High,Low,Close,Volume
2024-01-13 09:30:00,3,1200.5,1201,1199.25,1200.75,10
2024-01-13 09:30:00,7,0.5,0.75,0.25,0.5,2500
2024-01-14 15:45:00,3,1200.75,1202,1200,1201.5,0
"""
HEADER, *LINES = CLEAN.splitlines()
EXPECTED = [
    [pd.Timestamp("2024-01-13 09:30"), "3", 1200.5, 1201, 1199.25, 1200.75, 10],
    [pd.Timestamp("2024-01-13 09:30"), "7", 0.5, 0.75, 0.25, 0.5, 2500],
    [pd.Timestamp("2024-01-14 15:45"), "3", 1200.75, 1202, 1200, 1201.5, 0],
]
FRAME = pd.read_csv(io.StringIO(CLEAN), parse_dates=["timestamp"])
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def rows(table):
    assert table.frame[UNREADABLE].isna().all()
    return table.frame.drop(columns=[FILE, ROW, UNREADABLE]).to_numpy().tolist()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path),
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "a.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "a.csv.bz2": lambda path: FRAME.to_csv(path, index=False),
    "a.csv.zip": lambda path: FRAME.to_csv(path, index=False),
    "a.parquet": lambda path: FRAME.astype({"Asset_ID": float}).to_parquet(path),
    "indexed.parquet": lambda path: FRAME.set_index(["timestamp", "Asset_ID"]).to_parquet(path),
    "a.feather": lambda path: FRAME.astype({"Asset_ID": "category"}).to_feather(path),
    "records.json": lambda path: FRAME.to_json(path, orient="records", date_format="iso"),
    "columns.json": lambda path: FRAME.to_json(path, date_format="iso"),
    "split.json.gz": lambda path: FRAME.to_json(path, orient="split", date_format="iso"),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.xlsx": lambda path: FRAME.to_excel(path, startrow=2, engine="openpyxl"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(name, tmp_path, read):
    WRITERS[name](tmp_path / name)
    table = read(tmp_path / name)
    assert rows(table) == EXPECTED
    assert table.frame[ROW].tolist() == [1, 2, 3]
    assert table.frame["timestamp"].dtype == "datetime64[us]"


MESS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace(";1200", ";1.200").replace(";2500", ";2.500"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("2500", '"2,500"'),
    "currency signs": CLEAN.replace(",0.5", ",$0.5"),
    "title": "Prices, all venues\n\n" + CLEAN,
    "title and decimal commas": "Kurse, alle\nStand: heute\n\n" + SEMICOLONS,
    "padded title": "Prices,,,,,,\n,,,,,,\n" + CLEAN,
    "blank rows": "\n".join([HEADER, "", LINES[0], ",,,,,,", LINES[1], "  ", LINES[2], "", ""]),
    "rows of bare commas": CLEAN + ",,,,,,\n,,,,,,\n",
    "repeated header": "\n".join([HEADER, LINES[0], HEADER, *LINES[1:]]),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "commas that end only the data rows": HEADER + "\n" + ",\n".join(LINES) + ",\n",
    "R's row numbers": "\n".join([HEADER, *(f'"{at}",{line}' for at, line in enumerate(LINES, 1))]),
    "pipes": CLEAN.replace(",", "|"),
    "other names": "Date Time,Ticker,OPEN,high,Low Price,Close/Last,Vol.\n" + "\n".join(LINES),
}


@pytest.mark.parametrize("mess", MESS)
def test_ordinary_mess_reads_as_the_clean_file_does(mess, write, read):
    assert rows(read(write("a.csv", MESS[mess]))) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "a;b;c\n1,5;2,5;-3,5\n",
        "Titel\na\tb\tc\n1,5\t2,5\t-3,5\n",
        "Source,Bank\nYear,2024\n\na,b,c\n1.5,2.5,-3.5\n",
        "# exported, by hand\na,b,c\n1.5,2.5,-3.5\n",
        ",a,b,c\n0,1.5,2.5,-3.5\n",
    ],
)
def test_the_header_is_found_in_a_table_of_unknown_columns(text, write, read):
    table = read(write("a.csv", text), Layout((), others="auto"))
    assert list(table.frame.columns[:3]) == ["a", "b", "c"]
    assert rows(table) == [[1.5, 2.5, -3.5]]


def test_rows_that_straddle_blocks_match_pandas(write, read, monkeypatch):
    random = np.random.default_rng(0)
    texts = ["plain", "a, b", 'say "hi"', "two\nlines", "Zürich"]
    frame = pd.DataFrame({"x": random.normal(size=400), "note": random.choice(texts, 400)})
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 997)
    table = read(write("a.csv", frame.to_csv(index=False)), Layout((Column("x"), Column("note", "text"))))
    assert rows(table) == frame.to_numpy().tolist()
    assert table.frame[ROW].tolist() == list(range(1, 401))


def test_a_row_of_the_wrong_width_stays_in_place_and_is_marked(write, read):
    frame = read(write("a.csv", "\n".join([HEADER, LINES[0] + ",9", LINES[1], LINES[2][:30]]))).frame
    assert frame[UNREADABLE].dropna().to_dict() == {
        0: "the row has 8 cells, not 7",
        2: "the row has 4 cells, not 7",
    }


def test_a_row_of_totals_is_marked(write, read):
    frame = read(write("a.csv", "shop,sales\nNorth,1\nSouth,2\nTotal,3\n"), Layout((), others="auto")).frame
    assert frame[UNREADABLE].dropna().to_dict() == {2: "the row is a total, not data"}


def test_each_member_of_a_zip_is_a_file(write, read):
    bar = "1700000000,1,1,1,1,1,1\n"
    members = {"XBTUSD_60.csv": bar, "ETHUSD_60.csv": bar, "__MACOSX/._XBTUSD_60.csv": "\0"}
    assert read(write("all.zip", zipped(**members))).frame["Asset_ID"].tolist() == ["ETHUSD", "XBTUSD"]


def test_another_encoding_is_read_once_it_is_named(write, read):
    path = write("a.csv", CLEAN.encode("utf-16"))
    with pytest.raises(DataError, match=r"a\.csv: not utf-8 text.*encoding"):
        read(path)
    assert rows(read(path, reading={"encoding": "utf-16"})) == EXPECTED


def test_a_workbook_of_two_tables_needs_the_sheet_named(tmp_path, read):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        FRAME[:1].to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(DataError, match=r"'Old', 'New'.*sheet: NAME"):
        read(tmp_path / "a.xlsx")
    assert rows(read(tmp_path / "a.xlsx", reading={"sheet": "New"})) == EXPECTED


def as_deflate64(archive):
    method = archive.index(b"PK\x01\x02") + 10
    return archive[:method] + b"\x09" + archive[method + 1 :]


BROKEN = {
    "deflate64.zip": (as_deflate64(zipped(**{"a.csv": CLEAN})), "cannot be unpacked here"),
    "empty.csv": (b"", "is empty"),
    "blank.csv": (b"\n\n", "is empty"),
    "header.csv": (HEADER, "no rows"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    "plain.csv.gz": (CLEAN, "not what its ending says"),
    "cut.parquet": (FRAME.to_parquet()[:-20], "cut short"),
    "text.feather": (CLEAN, "damaged"),
    "cut.zip": (zipped(**{"a.csv": CLEAN})[:-20], "cut short"),
    "text.xlsx": (CLEAN, "damaged"),
    "cut.json": ("[[1,2", "cut short"),
    "scalar.json": ("3", "not a table"),
    "quote.csv": (CLEAN.replace(",7,", ',"7,'), "cut short"),
    "page.csv": ("<html><body>Not found</body></html>\n", "a web page or an error message"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_by_name(name, write, read):
    content, cause = BROKEN[name]
    with pytest.raises(DataError, match=f"{name}: .*{cause}"):
        read(write(name, content))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.json.gz"])
def test_a_file_that_unpacks_out_of_all_proportion_is_refused(name, write, read, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FREE_BYTES", 10_000)
    text = CLEAN + (LINES[0] + "\n") * 50_000
    content = zipped(**{"a.csv": text}) if name == "a.zip" else gzip.compress(text.encode())
    with pytest.raises(DataError, match="200 times its size"):
        read(write(name, content))


def test_damage_without_a_message_is_explained(job_with):
    with (
        pytest.raises(DataError, match=r"a\.zip: .*cut short.*EOFError"),
        damage_explained("a.zip", job_with()),
    ):
        raise EOFError


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_CELLS", "140,000 cells are more"), ("RATIO_FREE_BYTES", "20 times its size")]
)
def test_compressed_feather_is_refused_before_it_is_all_unpacked(limit, cause, tmp_path, read, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    monkeypatch.setattr(limits, "MAX_RATIO", 20)
    same = FRAME.take([0] * 100_000).reset_index(drop=True)
    same.to_feather(tmp_path / "a.feather", compression="zstd", chunksize=20_000)
    with pytest.raises(DataError, match=cause):
        read(tmp_path / "a.feather")


def test_too_many_columns_are_refused(write, read):
    with pytest.raises(DataError, match="10,001 columns are more than the limit of 10,000"):
        read(write("a.csv", ",".join(f"c{at}" for at in range(10_001)) + "\n" + "1," * 10_000 + "1\n"))
