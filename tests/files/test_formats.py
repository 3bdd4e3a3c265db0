"""The same table, saved in many ways."""

import gzip
import io
import json
import os
import threading
from datetime import UTC, datetime

import polars as pl
import pytest

from pipeline.core.errors import InputError
from pipeline.files import delimited, json_rows

HEAD = "sensor,time,temperature,humidity\n"
ONE, TWO = "2026-01-15T09:00:00Z", "2026-01-15T09:05:00Z"
PLAIN = f"{HEAD}Küche,{ONE},-1.5,40\nKüche,{TWO},21.375,\n"
ROWS = [
    {"sensor": "Küche", "time": ONE, "temperature": -1.5, "humidity": 40},
    {"sensor": "Küche", "time": TWO, "temperature": 21.375},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
VALUES = [
    ("Küche", ONE, "temperature", -1.5),
    ("Küche", ONE, "humidity", 40),
    ("Küche", TWO, "temperature", 21.375),
]


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


SAVED = {
    "plain": PLAIN,
    "mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "gzip": gzip.compress(PLAIN.encode()),
    "no last line end": PLAIN.strip(),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": PLAIN.replace("-1.5", '"-1,5"').replace("21.375", '"21,375"'),
    "all quoted": "".join('"{}"\n'.format(line.replace(",", '","')) for line in PLAIN.splitlines()),
    "commas in headings": PLAIN.replace(",", ";").replace("humidity", "RH, % (S/N: 1, 2, 3, 4)"),
    "pipes": PLAIN.replace(",", "|"),
    "padded": PLAIN.replace(",", " , "),
    "title": f"Log of the house\nDate,2026-01-16\n\n,,,\n{PLAIN}",
    "separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": PLAIN.replace("40\n", "40\n\n,,,\n  \n") + "\n\n",
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators in the rows": HEAD + PLAIN.removeprefix(HEAD).replace("\n", ",\n"),
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(PLAIN.splitlines())),
    "upper case": PLAIN.replace(HEAD, HEAD.upper()),
    "row of units": PLAIN.replace(HEAD, f"{HEAD},,K,%\n")
    .replace("-1.5", "271.65")
    .replace("21.375", "294.525"),
    "units in cells": PLAIN.replace("-1.5", "29.3 °F").replace(",40", ",40%"),
    "minus sign": PLAIN.replace("-1.5", "\u22121.5"),
    "json lines": LINES,
    "json lines from windows": ("\n// a log\n" + LINES).replace("\n", "\r\n").encode("utf-16"),
    "json list": json.dumps(ROWS, indent=2),
    "json under a key": json.dumps({"count": 2, "data": ROWS}),
    "json with numbers as text": LINES.replace("-1.5", '"-1.5"'),
    "json with other lists": LINES.replace("}", ', "place": [51, 7], "radios": [{"rssi": 1}, {"rssi": 2}]}'),
    "json columns": json.dumps(pl.DataFrame(ROWS).to_dict(as_series=False)),
    "json in a fence": f"```json\n{json.dumps(ROWS, indent=1)}\n```",
    "json nested": LINES.replace('"temperature"', '"air": {"temperature"').replace("}", "}}"),
    "parquet": parquet(pl.DataFrame(ROWS)),
    "parquet typed": parquet(
        pl.DataFrame(ROWS).with_columns(
            pl.col("sensor").cast(pl.Categorical),
            pl.col("temperature").cast(pl.Float32),
            time=pl.Series([datetime(2026, 1, 15, 9, minute, tzinfo=UTC) for minute in (0, 5)])
            .dt.convert_time_zone("Asia/Tokyo")
            .dt.cast_time_unit("ns"),
        )
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_values(read, way):
    found = read(SAVED[way])
    assert (found.values, found.dropped) == (VALUES, "")


def test_a_plain_file_needs_no_remark(read):
    assert read(PLAIN).notes == ""


def test_a_pipe(read, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SAVED["gzip"]], daemon=True).start()
    assert read(pipe).values == VALUES


def test_text_that_starts_as_ascii_is_utf_8(read, monkeypatch):
    monkeypatch.setattr("pipeline.files.tables._HEAD_BYTES", len(HEAD) + 1)
    assert read(PLAIN).values == VALUES


def test_another_code_page_can_be_named_as_the_note_says(read, capsys):
    saved = PLAIN.replace("Küche", "Кухня").encode("cp1251")
    read(saved)
    assert "give --encoding" in capsys.readouterr().err
    assert read(saved, encoding="cp1251").values[0][0] == "Кухня"


@pytest.mark.parametrize("chunk", [1, 40, 100, 10_000])
def test_bad_rows_have_their_lines_however_the_file_is_cut(read, monkeypatch, chunk):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", chunk)
    rows = [
        f'"two\nlines",{ONE},1,2',
        "",
        f"a,{ONE},21,5,40",
        f"a,{ONE},2",
        "a,soon,1,2",
        f",{ONE},1,2",
        f"a,{ONE},n/a,NaN",
        f"x^,{TWO},3,",
    ]
    found = read("Title\n" + HEAD + "\n".join(rows))
    assert found.lines == [3, 3, 11]
    assert found.dropped.splitlines() == [
        "dropped 1 row as bad_time (line 8: 'soon' is not a time)",
        "dropped 2 rows as malformed (line 6: 5 cells under 4 headings; line 7: 3 cells under 4 headings)",
        "dropped 1 row as no_name (line 9: no sensor)",
        "dropped 2 values as not_a_number (line 10: temperature is 'n/a')",
    ]


ODD_ROWS = ["", "{},1", "{},1,2,3", "{},1,2,", "{},,2", "{}, 1,2 ", "{},1e1,+.5", "{},NaN,2", "{},n/a,2"]


@pytest.mark.parametrize("odd", [*ODD_ROWS, '{},"1,5",2', "{},68 F,2", "a,soon,1,2", HEAD.strip()])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_quick_way_through_a_long_file_reads_the_same(read, monkeypatch, odd, ending):
    rows = [f"s{number},{ONE},{number}.5,40" for number in range(20)]
    rows[12] = odd.format(f"odd,{ONE}")
    text = ending.join([HEAD.strip(), *rows])
    whole, quick, parse = read(text), [], delimited._parse_plain
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 100)
    monkeypatch.setattr(delimited, "_parse_plain", lambda *given: quick.append(parse(*given)) or quick[-1])
    found = read(text)
    assert quick[0] is not None
    assert (found.values, found.lines) == (whole.values, whole.lines)
    assert found.dropped.lower() == whole.dropped.lower()  # a NaN is quoted as the number, not the cell


def test_another_order_of_numbered_columns_is_found_far_down(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 100)
    rows = f"{ONE},20,21\n" * 20
    with pytest.raises(InputError, match="line 22 starts another table"):
        read(f"time,a1,a2\n{rows}time,2,1\n{rows}", variable="temperature")


def test_a_row_that_lacks_only_unused_cells_counts(read):
    assert len(read(f"sensor,time,temperature,note\na,{ONE},1\na,{TWO},2,open\n").values) == 2


def test_bad_json_lines_are_reported_and_late_keys_are_read(read, monkeypatch):
    monkeypatch.setattr(json_rows, "CHUNK_ROWS", 1)
    found = read(f'{json.dumps(ROWS[1])}\n{{"sensor": \n7\n{json.dumps(ROWS[0] | {"temperature": True})}\n')
    assert found.values == [VALUES[2], VALUES[1]]
    assert "line 2: not JSON; line 3: not an object" in found.dropped
    assert "line 4: temperature is 'True'" in found.dropped


def test_a_second_look_at_the_file_repeats_no_row(read, monkeypatch):
    monkeypatch.setattr(json_rows, "CHUNK_ROWS", 1)
    text = "".join(json.dumps(ROWS[1] | {"sensor": name}) + "\n" for name in "abcde")
    assert [value[0] for value in read(text * 2, sensor="e").values] == list("abcde" * 2)


def test_forecast_messages(read):
    base = {"model": "m", "sensor": "a", "issued": ONE}
    messages = [
        base
        | {"step": "5m", "temperature": [1, float("nan")], "quantiles": {"temperature": {"0.1": [0, None]}}},
        base | {"time": [TWO], "humidity": [50], "tags": ["a", "b"]},
        base | {"step": 300, "humidity": 51},
        base | {"step": "5m", "temperature": [1, 2], "humidity": 3},
    ]
    found = read("\n".join(map(json.dumps, messages)), "forecast")
    assert [value[3:] for value in found.values] == [
        (TWO, "temperature", 1),
        (TWO, "temperature@0.1", 0),
        ("2026-01-15T09:10:00Z", "temperature", float("inf")),
        (TWO, "humidity", 50),
        (TWO, "humidity", 51),
    ]
    assert "unequal_lists (line 4" in found.dropped


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (PLAIN.removeprefix(HEAD), "no headings"),
        (b"PK\x03\x04rest", "save the table as CSV"),
        (SAVED["parquet"][:-20], "damaged or cut off"),
        (SAVED["gzip"][:-9], "damaged or cut off"),
        (SAVED["json list"][:-1], "never closed"),
        (SAVED["json list"].replace("-1.5", "oops"), "line 5 is not valid JSON"),
        ("[" + '{"a":' * 100_000, "nested too deeply"),
        (PLAIN + f'5" pipe,{ONE},1,2\n' * 3, 'stray " in line 4'),
        (PLAIN + f'"open,{ONE},1,2\na,{ONE},1,2\n', 'stray " in line 4'),
        (PLAIN.encode("utf-16") + b"\0\xd8,\0", "--encoding"),
        (HEAD + "a,yesterday,1,2\n", "line 2: 'yesterday' is not a time"),
        ("x" * 5_000_000, "a line is over"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


CO2 = {"variables": {"co2": {"unit": "ppm", "threshold": 50}}}


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        (["1,234", "600.5"], {}, [1234, 600.5]),
        (["1.234", "600,5"], {}, [1234, 600.5]),
        (["1.234,5", "1 234,5"], {}, [1234.5, 1234.5]),
        (["1,234", "600"], {"decimal": "point"}, [1234, 600]),
        (["1,234", "600"], {"decimal": "comma"}, [1.234, 600]),
    ],
)
def test_thousands(read, cells, flags, expected):
    text = "sensor;time;CO2 (ppm)\n" + "".join(f"a;{ONE};{cell}\n" for cell in cells)
    assert [value[-1] for value in read(text, settings=CO2, **flags).values] == expected


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_a_number_that_could_be_either_is_refused(read, cell):
    with pytest.raises(InputError, match=f"'{cell}' in line 3 is ambiguous; give --decimal"):
        read(f"sensor;time;co2\na;{ONE};900\na;{TWO};{cell}\n", settings=CO2)
