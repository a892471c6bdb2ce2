"""Data files as instruments and spreadsheets write them. All numbers here are made up."""

import numpy as np
import pytest
from harness import ROOT, close, meets_expectations, read

CASES = sorted((ROOT / "tests/data/tables").glob("*.ini"))
WITH_GAPS = {"event_rows": "2 rows with a gap", "missing_code": "1 row with a gap"}
WITH_GAPS["code_minus_200"] = "3 rows with a gap"

# These can be read in two ways. Each has the key that its message names, and a value to settle it.
IN_DOUBT = {
    "code_minus_200": ("missing", "-200"),
    "compact_days": ("date_format", "%Y%m%d"),
    "date_month_first_dots": ("date_format", "%m.%d.%y %H:%M"),
    "hourly_day": ("period", "24"),
    "numeric_title": ("skip", "1"),
}

BODY = {"grid.length": 1, "grid.points": 3, "material.diffusivity": 1, "run.verify": "false"}
BODY |= {"table.f.file": "f.csv", "table.f.beyond": "hold", "series.read": "f(t)"}


def reads(diff1d, text, keys, arguments, encoding="utf-8"):
    """The table's values at these arguments, of which the first is the run's start."""
    (diff1d.folder / "f.csv").write_text(text, encoding)
    times = {"time.start": arguments[0], "time.end": arguments[-1]}
    times["output.times"] = ", ".join(map(str, arguments))
    return diff1d.solve(BODY | times | {f"table.f.{k}": v for k, v in keys.items()})["read"]


@pytest.mark.parametrize(
    "path", [p for p in CASES if p.stem != "undeclared_code"], ids=lambda p: p.stem
)
def test_each_form(diff1d, path):
    gaps = WITH_GAPS.get(path.stem)
    overrides = ["run.verify=false", "--force"]
    if path.stem in IN_DOUBT:
        key, value = IN_DOUBT[path.stem]
        assert key in diff1d.call(path, status=0 if key == "missing" else 2)
        overrides.append(f"table.T.{key}={value}")
    meets_expectations(
        diff1d, path, *overrides, warning=gaps and f"{path.with_suffix('.csv')}: {gaps}"
    )


def test_a_code_that_is_not_declared(diff1d):
    messages = diff1d.call(ROOT / "tests/data/tables/undeclared_code.ini")
    assert "undeclared_code.csv:3: -9999" in messages and "missing = -9999" in messages
    reads(diff1d, "0,900\n1,999\n2,1100\n", {}, [0, 1])
    assert "warning" not in diff1d.messages


TMY3 = """700000,"MADE UP",XX,-5.0,40.1,-75.2,12
Date (MM/DD/YYYY),Time (HH:MM),ETR (W/m^2),Dry-bulb (C)
01/31/1988,23:00,0,1
01/31/1988,24:00,0,2
02/01/1976,01:00,0,4
"""
PVGIS = """Latitude (decimal degrees): 45.000
Elevation (m): 250
month,year
1,2018
2,2007
time(UTC),T2m,RH,G(h)
20180101:0000,1,90,0
20180101:0100,2,90,0
20180101:0200,4,90,0

T2m: 2-m air temperature (degree Celsius)
RH: relative humidity (%)

PVGIS (c) made up, 2001-2030
"""
HOBO = """"Plot Title: 123"
"#","Date Time, GMT+01:00","Temp, °C (LGR S/N: 123, SEN S/N: 123)","Coupler Attached","End Of File"
1,06/15/30 11:00:00 AM,1,,
2,06/15/30 11:00:07 AM,,Logged,
3,06/15/30 12:00:00 PM,2,,
4,06/15/30 01:00:00 PM,4,,Logged
"""
IBUTTON = """1-Wire/iButton Part Number: DS1921G-F5
Is Mission Active?  true
Mission Start:  Sat Jun 15 11:00:00 CEST 2030
Sample Rate:  Every 60 minute(s)

Date/Time,Unit,Value
6/15/30 11:00:00 AM,C,1
6/15/30 12:00:00 PM,C,2
6/15/30 1:00:00 PM,C,4
"""
TOA5 = """"TOA5","site","CR300","1","os","prog","1","Hour"
"TIMESTAMP","RECORD","AirT"
"TS","RN","Deg C"
"","","Avg"
"2030-03-01 00:00:00",0,1
"2030-03-01 00:30:00.5",1,"NAN"
"2030-03-01 01:00:00",2,2
"2030-03-01 02:00:00",3,4
"""
POTENTIOSTAT = """EC-Lab ASCII FILE
Nb header lines : 4
Ei (V)\t0,100
mode\ttime/s\tEwe/V\tI/mA
2\t0,0000E+000\t1,0000E+000\t5,0E-003
2\t3,6000E+003\t2,0000E+000\t5,0E-003
2\t7,2000E+003\t4,0000E+000\t5,0E-003
"""
SUMMER_TIME = "2030-03-31 01:00 CET,1\n2030-03-31 03:00 CEST,2\n2030-03-31 04:00 CEST,4\n"
HOURS = [0, 3600, 7200]

FILES = {
    "TMY3 by header": (TMY3, {"columns": "row, Dry-bulb (C)"}, [1, 2, 3]),
    "TMY3 by number": (TMY3, {"columns": "row, 4"}, [1, 2, 3]),
    "TMY3 of one year": (TMY3.replace("1976", "1988"), {"columns": "1 + 2, 4"}, HOURS),
    "PVGIS by date": (PVGIS, {"columns": "time(UTC), T2m"}, HOURS),
    "PVGIS by row": (PVGIS, {"columns": "row, 2"}, [1, 2, 3]),
    "HOBO by header": (HOBO, {"columns": '"Date Time, GMT+01:00", 3'}, HOURS),
    "HOBO by number": (HOBO, {"columns": "2, 3"}, HOURS),
    "iButton": (IBUTTON, {"columns": "Date/Time, Value"}, HOURS),
    "iButton by number": (IBUTTON, {"columns": "1, 3"}, HOURS),
    "TOA5": (TOA5, {"columns": "TIMESTAMP, AirT"}, HOURS),
    "TOA5 by number": (TOA5, {"columns": "1, 3"}, HOURS),
    "potentiostat": (POTENTIOSTAT, {"columns": "time/s, Ewe/V"}, HOURS),
    "German": (
        "Zeit;Wert\n01.02.2030 23:00;1,0\n02.02.2030 00:00;2,0\n02.02.2030 01:00;4,0\n",
        {},
        HOURS,
    ),
    "British": ("31/01/2030\t1\n01/02/2030\t2\n02/02/2030\t4\n", {}, [0, 86400, 172800]),
    "month names": ("28-Feb-2032,1\n29-Feb-2032,2\n01-Mar-2032,4\n", {}, [0, 86400, 172800]),
    "zones": (
        "2030-03-31T01:00:00+01:00,1\n2030-03-31T03:00:00+02:00,2\n2030-03-31T02:00:00Z,4\n",
        {},
        HOURS,
    ),
    "times of day": ("10:00:00.25,1\n10:00:00.75,2\n10:00:01.5,4\n", {}, [0, 0.5, 1.25]),
    "spaces": (
        "2030-01-01 00:00 1\n2030-01-01 01:00 2\n2030-01-01 02:00 4\n",
        {"columns": "1+2, 3"},
        HOURS,
    ),
    "digits": ("2030010100,1\n2030010101,2\n2030010102,4\n", {"date_format": "%Y%m%d%H"}, HOURS),
    "an origin": (TOA5, {"columns": "1, 3", "date_origin": "2030-02-28"}, [86400, 90000, 93600]),
    "newest first": (
        "2030-01-03,4\n2030-01-02,2\n2030-01-01,1\n",
        {"sort": "true"},
        [0, 86400, 172800],
    ),
    "a header named row": ("row,v\n5,1\n6,2\n7,4\n", {"columns": "row, v"}, [5, 6, 7]),
    "a gap keeps its row": ("v\n1\nNA\n2\n4\n", {"columns": "row, v"}, [1, 3, 4]),
    "an empty cell": ("a,b\n0,\n1,1\n2,nan\n3,2\n4,4\n", {}, [1, 3, 4]),
    "codes": ("0,1\n1,--\n2,2\n3,-99.0\n4,4\n", {"missing": "-99, --"}, [0, 2, 4]),
    "a repeated row": ("0,1\n1,2\n1,2\n2,4\n", {}, [0, 1, 2]),
    "three rows with one argument": ("0,1\n1,1\n1,9\n1,8\n1,2\n2,4\n", {}, [0, 1, 2]),
    "depths under an empty header": (
        ",0.5,1\n2030-01-01,1,0\n2030-01-02,2,0\n2030-01-03,4,0\n",
        {},
        [0, 86400, 172800],
    ),
    "depths under a title": (
        "Site 7\nt,1,2\n0,9,1\n1,9,2\n2,9,4\n",
        {"columns": "1, 3"},
        [0, 1, 2],
    ),
    "two quoted numbers": ("2,1\n0,1\n1,2\n2,4\n", {"columns": '"2", "1"'}, [0, 1, 2]),
    "a header after %": ("%t v\n0 1\n1 2\n2 4\n", {"columns": "t, v"}, [0, 1, 2]),
    "a total at the end": ("t,v\n0,1\n1,2\n2,4\nTotal,7\n", {}, [0, 1, 2]),
    "dots, day 13 second": ("06.12.2030,1\n06.13.2030,2\n06.14.2030,4\n", {}, [0, 86400, 172800]),
    "clocks with seconds": (
        "20300301,0,1\n20300301,3000,2\n20300301,10000,4\n",
        {"columns": "1 + 2, 3"},
        [0, 1800, 3600],
    ),
    "clocks to 2400": (
        "2030-03-01,2330,1\n2030-03-01,2400,2\n2030-03-02,30,4\n",
        {"columns": "1 + 2, 3"},
        [0, 1800, 3600],
    ),
    "clocks in a format": (
        "60,0,1\n60,100,2\n61,100,4\n",
        {"columns": "1 + 2, 3", "date_format": "%j %H%M"},
        [0, 3600, 90000],
    ),
    "hours in a format": (
        "2030-03-01,0,1\n2030-03-01,1,2\n2030-03-01,2,4\n",
        {"columns": "1 + 2, 3", "date_format": "%Y-%m-%d %H"},
        HOURS,
    ),
    "days of the year": ("1,1\n60,2\n366,4\n", {"date_format": "%j"}, [0, 59 * 86400, 365 * 86400]),
    "years and days": (
        "2030365,1\n2031001,2\n2031002,4\n",
        {"date_format": "%Y%j"},
        [0, 86400, 172800],
    ),
    "elapsed days": (
        "0 days 23:00:00,1\n1 days 00:00:00,2\n1 days 01:00:00.5,4\n",
        {"date_origin": "23:00:00"},
        [0, 3600, 7200.5],
    ),
    "elapsed days with a dot": (
        "23:00:00,1\n1.00:00:00,2\n1.01:00:00,4\n",
        {"date_origin": "23:00:00"},
        HOURS,
    ),
    "numbers that look like dates": (
        "20300130,1\n20300131,2\n20300201,4\n",
        {"date_format": "none"},
        [20300130, 20300131, 20300201],
    ),
    "Unix times": ("1900000000,1\n1900003600,2\n1900007200,4\n", {"date_format": "%s"}, HOURS),
    "named zones": (SUMMER_TIME, {}, HOURS),
    "named zones in a format": (SUMMER_TIME, {"date_format": "%Y-%m-%d %H:%M %Z"}, HOURS),
    "an origin with a zone": (
        SUMMER_TIME,
        {"date_origin": "2030-03-31 00:00+01:00"},
        [3600, 7200, 10800],
    ),
    "HOBO's zone": (
        HOBO,
        {"columns": "2, 3", "date_origin": "2030-06-15T09:00Z"},
        [3600, 7200, 10800],
    ),
    "HOBO's own clock": (
        HOBO,
        {"columns": "2, 3", "date_origin": "2030-06-15 10:00"},
        [3600, 7200, 10800],
    ),
    "scale, range and skip": (
        "9,9\n0,5\n1,10\n2,20\n3,7\n",
        {"skip": 1, "scale": "60, 0.2", "range": "0, 120"},
        [0, 60, 120],
    ),
    "quotes within quotes": (
        't;"2"" pipe; hot";v\n0;"a""; 7";1\n1;b;2\n2;c;4\n',
        {"columns": "t, v"},
        [0, 1, 2],
    ),
    "tabs and padding": (
        "2030-01-01 00:00\t   \t 1\n2030-01-01 01:00\t 7\t 2\n2030-01-01 02:00\t  \t 4\n",
        {"columns": "1, 3"},
        HOURS,
    ),
    "a semicolon in the last note": ("0,1,on\n1,2,\n2,4,door; fan\n", {}, [0, 1, 2]),
    "labels with #": ("0,#1,1\n1,#2,2\n2,#3,4\n", {"columns": "1, 3"}, [0, 1, 2]),
    "a column too narrow": ("0,1\n#####,2\n2,4\n", {"columns": "row, 2"}, [1, 2, 3]),
    "a gap from pandas": ('v\n1\n2\n""\n4\n', {"columns": "row, v"}, [1, 2, 4]),
    "Fortran's exponents": ("0D0 1.0D+00\n1D0 0.2D+01\n2D0 4D0\n", {}, [0, 1, 2]),
    "the hour 24 alone": (
        "20300101,23,1\n20300101,24,2\n20300102,1,4\n",
        {"columns": "1 + 2, 3", "date_format": "%Y%m%d %H"},
        HOURS,
    ),
    "the clock 2400": (
        "60,2300,1\n60,2400,2\n61,100,4\n",
        {"columns": "1 + 2, 3", "date_format": "%j %H%M"},
        HOURS,
    ),
    "minutes and seconds": (
        "00:00.0,1\n12:00.5,2\n24:00.0,4\n",
        {"date_format": "%M:%S.%f"},
        [0, 720.5, 1440],
    ),
    "elapsed times that begin late": (
        "0:05:00,1\n0:10:00,2\n0:20:00,4\n",
        {"date_origin": "00:00:00"},
        [300, 600, 1200],
    ),
    "a curve that begins as pandas' header does": ("0,1\n0.5,2.0\n1.0,4.0\n", {}, [0, 0.5, 1]),
    "tabs, padding and a header with spaces": (
        "# t v\n0\t 1\n1\t 2\n2\t 4\n",
        {"columns": "t, v"},
        [0, 1, 2],
    ),
    "a note beside the first row": ("t;v\n0;1;start\n1;2\n2;4\n", {"columns": "t, v"}, [0, 1, 2]),
    "a numbered note": ("t,v\n0,1\n1,2,#2 hold\n2,4\n", {}, [0, 1, 2]),
    "three decimals and semicolons": ("0;1.0\n1.125;2\n100;4\n", {}, [0, 1.125, 100]),
    "a title over one of two columns": (
        "Logger 7\n1.0,3\n2.0,3\n4.0,3\n",
        {"columns": "row, 1"},
        [1, 2, 3],
    ),
    "Python's csv on Windows": ("v\r\r\n1\r\r\n2\r\r\n4\r\r\n", {"columns": "row, v"}, [1, 2, 3]),
    "a repeated header": ("t,v\n0,1\nt,v\n1,2\n2,4\n", {}, [0, 1, 2]),
}


@pytest.mark.parametrize("name", FILES)
def test_real_forms(diff1d, name):
    text, keys, arguments = FILES[name]
    close(reads(diff1d, text, keys, arguments, "cp1252"), [1, 2, 4], 1e-6)
    close(diff1d.solve(read(diff1d.result)["config"])["read"], [1, 2, 4], 1e-6)


@pytest.mark.parametrize(
    "text, keys, message",
    [
        ("01/02/2030,1\n01/03/2030,2\n", {}, "could be 2030-01-02 or 2030-02-01"),
        ("01/02/30 10:00,1\n01/02/30 11:00,2\n", {}, "date_format"),
        ("13/01/2030,1\n01/14/2030,2\n", {}, "f.csv:2: '01/14/2030' in column 1 is not a date"),
        ("2030-02-28,1\n2030-02-30,2\n", {}, "f.csv:2"),
        ("2030-02-28,1\n5,2\n", {}, "is not a date"),
        ("5,1\n2030-02-28,2\n", {}, "is not a number"),
        ("12:30,1\n12:40,2\n", {}, "needs a date_format"),
        (
            "2030-02-28,1\n2030-03-01,2\n",
            {"date_format": "%d.%m.%Y"},
            "not a date in the date_format",
        ),
        ("2030-02-28,1\n2030-03-01,2\n", {"date_origin": "noon"}, "is not a date"),
        ("0,1\n1,2\n", {"date_origin": "2030-01-01"}, "holds no dates"),
        (TMY3, {"columns": "1 + 2, 4"}, "use `row`"),
        ("1/2/30 1:00 PM,1\n1/2/30 2:00 PM,2\n", {"date_format": "%m/%d/%y %H:%M %p"}, "%I"),
        ("0,1\n2,2\n1,3\n", {}, "sort = true"),
        ("01.01.2030,1\n01.02.2030,2\n01.03.2030,2\n", {}, "could be 2030-02-01 or 2030-01-02"),
        ("30.06.05,1\n30.06.06,2\n30.06.07,2\n", {}, "date_format"),
        ("203001312300,1\n203002010000,2\n", {}, "date_format = %Y%m%d%H%M."),
        ("300131,1\n300201,2\n", {}, "date_format = %y%m%d."),
        ("2030-03-01,0,1\n2030-03-01,1,2\n", {"columns": "1 + 2, 3"}, "could be hours"),
        ("2030-03-01,100,1\n2030-03-01,175,2\n", {"columns": "1 + 2, 3"}, "f.csv:2: 175"),
        ("2030-03-01 100;1\n2030-03-01 200;2\n", {}, "date_format"),
        (
            "2030-03-01 00:00Z,1\n2030-03-01 05:00,2\n",
            {},
            "f.csv:2: '2030-03-01 05:00' has no zone",
        ),
        (SUMMER_TIME, {"date_origin": "2030-03-31"}, "as in 2030-03-31 00:00:00+01:00"),
        ("2030-03-01,1\n2030-03-02,2\n", {"date_origin": "2030-03-01 00:00Z"}, "have no zone"),
        ("1 CST,1\n2 CST,2\n", {"date_format": "%H %Z"}, "in place of %Z"),
        ("23:00:00,1\n23:30:00,2\n00:00:00,3\n", {}, "pass midnight"),
        ("2030-01-03,4\n2030-01-02,2\n2030-01-01,1\n", {}, "sort = true"),
        ("7 2030\n1 2 3\n1 3 4\n", {"columns": "row, 2"}, "`skip`"),
        ("7;1\n1;2;3\n1;3;4\n1;4;4\n", {"columns": "row, 2"}, "skip = 1"),
        (TOA5, {"columns": "TIMESTAMP, Air"}, "The file has 'TIMESTAMP', 'RECORD', 'AirT'"),
        (IBUTTON, {"columns": "when, what"}, "The file has 'Date/Time', 'Unit', 'Value'"),
        ("t,v\n0,1\n1,2\n", {"columns": '"1", "7"'}, "with no quotes"),
        ("PK\3\4\0\0", {}, "pandas.read_excel"),
        ("0,1\n1,2\n", {"period": 2}, "beyond = repeat"),
        ("0,1\n3,2\n", {"period": 2, "beyond": "repeat"}, "more than period = 2"),
        (
            "".join(f"{h},{int(5 < h < 19)}\n" for h in range(24)),
            {"beyond": "repeat"},
            "period = 24",
        ),
        ("0,1\n1,2\n2,5\n3,3\n", {"beyond": "repeat"}, "period = 3 if"),
        ("0:05:00,1\n0:10:00,2\n", {}, "date_origin = 00:00:00"),
        ("2:00:00,1\n48:00:00,2\n", {}, "date_origin = 00:00:00"),
        ("2030013123,1\n2030020100,2\n", {"scale": "1, 0.1"}, "date_format = %Y%m%d%H."),
        ("3001312300,1\n3002010000,2\n", {}, "date_format = %y%m%d%H%M."),
        ("0;850\n1;1.050\n2;980\n", {}, "f.csv:2: a point before three digits"),
        ("t;a;b\n1;0;5;50\n2;9;6;60\n", {"columns": "t, a"}, "4 cells and the header 3 names"),
        ("v\n5,5\n6,5\n", {"columns": "row, 1"}, "decimal commas"),
        ("0,1\n" + "".join(f"{t}.0,2.5\n" for t in range(6)), {}, "skip = 1"),
        ("0,1,2\n1.0,2.5,7.0\n2.0,2.5,7.0\n", {}, "skip = 1"),
        ("2030-01-01 00:00 - 01:00,0\n2030-01-01 01:00 - 02:00,1\n", {}, "f.csv:1"),
        ("".join(f"2030-01-01 0{h}:00-0{h + 1}:00,1\n" for h in range(6)), {}, "an interval"),
        ("".join(f"2030-01-0{1 + i // 4},{i}\n" for i in range(12)), {}, "Date + Time"),
        ("0,5\n0,50\n1,6\n1,60\n2,7\n2,70\n", {}, "several sensors"),
        ("d,v\n1/1/88,--\n1/2/88,6\n1/3/88,7\n", {"columns": "row, v"}, "f.csv:2: '--'"),
        ("h,v\nn/a,5\n1,6\n2,7\n", {"columns": "row, v"}, "f.csv:2: this line has a value"),
        ("v\n<0.1\n6\n7\n", {"columns": "row, v"}, "f.csv:2: '<0.1'"),
        ("v\n#N/A\n6\n7\n", {"columns": "row, v"}, "f.csv:2: '#N/A'"),
        ("v\n5\n\n7\n", {"columns": "row, v"}, "f.csv:3: this row is empty"),
        ("a,v\n1,5\n,\n3,7\n", {"columns": "row, v"}, "f.csv:3: this row is empty"),
        ("0,1\nsensor,off\n2,3\n", {}, "f.csv:2: 'sensor'"),
        ("0,1\n1,2\n2,err\n", {}, "list it in `missing`"),
        ("1\n2\n3x\n4\n", {"columns": "row, 1"}, "f.csv:3: '3x'"),
    ],
)
def test_what_is_in_doubt_is_refused(diff1d, text, keys, message):
    (diff1d.folder / "f.csv").write_text(text)
    settings = BODY | {"time.end": 1} | {f"table.f.{k}": v for k, v in keys.items()}
    assert message in diff1d.call(diff1d.write(settings), status=2)


@pytest.mark.parametrize("method", ["exponential", "implicit"])
@pytest.mark.parametrize("start", [0, -1, 1e6])
def test_a_jump_in_time_is_integrated_exactly(diff1d, method, start):
    rows = np.array([[0, 1], [1, 2], [1, -3], [2, 1]]) + [start, 0]
    np.savetxt(diff1d.folder / "f.csv", rows)
    times = {
        "time.start": start,
        "time.end": start + 2,
        "output.snapshots": 2,
        "time.method": method,
    }
    data = diff1d.solve(BODY | times | {"left.flux": "f(t)"})
    close(data["total"], [0, 1.5, 0.5], 1e-8)
    assert data["read"][1] == -3


def test_a_jump_in_a_capacity_or_a_conductivity(diff1d):
    (diff1d.folder / "f.csv").write_text("0,1\n1,1\n1,3\n5,3\n")
    heated = {"material.diffusivity": None, "material.conductivity": 1, "series.read": None}
    data = diff1d.solve(
        BODY | heated | {"material.capacity": "f(u)", "material.source": 1, "time.end": 4}
    )
    close(data["u"][-1], 2, 1e-8)
    held = {
        "material.conductivity": "f(u)",
        "left.value": 2,
        "right.value": 0,
        "time.method": "steady",
    }
    close(diff1d.solve(BODY | heated | held | {"grid.points": 50})["inflow_left"], 4, 1e-5)


def test_dated_tables_that_begin_apart_are_warned_of_and_resume(diff1d):
    (diff1d.folder / "f.csv").write_text("2030-01-01,1\n2030-01-03,3\n")
    (diff1d.folder / "g.csv").write_text("2030-01-02,2\n2030-01-03,3\n")
    both = BODY | {
        "table.g.file": "g.csv",
        "series.other": "g(t)",
        "table.g.beyond": "hold",
        "time.end": 86400,
    }
    diff1d.solve(both)
    assert "give both one date_origin" in diff1d.messages
    diff1d.solve(both | {"table.g.date_origin": "2030-01-01"})
    assert "warning" not in diff1d.messages
    (diff1d.folder / "g.csv").unlink()
    diff1d.call("resume", diff1d.result, "time.end=129600")
    data = read(diff1d.result)
    assert data["read"][-1] == data["other"][-1] == 2.5


def test_a_hole_in_a_log_and_a_call_in_hours_are_warned_of(diff1d):
    rows = [f"2030-01-01 {hour:02}:00,{hour}\n" for hour in range(24)]
    reads(diff1d, "".join(rows[:8] + rows[10:]), {}, [0, 1])
    assert "warning" not in diff1d.messages
    reads(diff1d, "".join(rows[:8] + rows[15:]), {}, [0, 1])
    assert "f.csv:9: there are no values for the 8 hours" in diff1d.messages
    coded = [f"2030-01-01 {hour:02}:00,-999\n" for hour in range(8, 15)]
    reads(diff1d, "".join(rows[:8] + coded + rows[15:]), {"missing": -999}, [0, 1])
    assert "f.csv:16: there are no values for the 8 hours" in diff1d.messages
    diff1d.solve(BODY | {"parameters.hour": 3600, "series.read": "f(t / hour + 1)", "time.end": 1})
    assert "write f(t)" in diff1d.messages


def test_misread_dates_get_no_advice_to_sort(diff1d):
    (diff1d.folder / "f.csv").write_text(
        "2030-01-01 11:00,1\n2030-01-01 12:00,2\n2030-01-01 01:00,3\n"
    )
    messages = diff1d.call(diff1d.write(BODY | {"time.end": 1}), status=2)
    assert "AM and PM" in messages and "sort" not in messages


@pytest.mark.parametrize(
    "zone, hours",
    [
        ("UTC+5:30", 5.5),
        ("GMT+0545", 5.75),
        ("UTC + 1", 1),
        ("UTC - 10 min mean", 0),
        ("UTC-3.5", -3.5),
        ("UTC\u221205:00", -5),
    ],
)
def test_a_zone_in_a_header(diff1d, zone, hours):
    text = f"Time ({zone}),v\n2030-01-01 00:00,0\n2030-01-02 00:00,24\n"
    found = reads(diff1d, text, {"date_origin": "2030-01-01 12:00Z"}, [0, 3600])
    close(found, [12 + hours, 13 + hours], 1e-9)


@pytest.mark.parametrize("code", [99.9, -200, -9999, -555, 850])
def test_a_code_among_the_weather(diff1d, code):
    values = np.round(5 + 30 * np.sin(np.arange(100) / 9), 1)
    values[40:43] = code
    text = "".join(f"{hour},{value}\n" for hour, value in enumerate(values))
    reads(diff1d, text, {}, [0, 1])
    assert f"f.csv:41: {code} in column 2" in diff1d.messages
    reads(diff1d, text, {"missing": "none"}, [0, 1])
    assert "warning" not in diff1d.messages


def test_a_pulse_is_no_code(diff1d):
    reads(diff1d, "".join(f"{t},{800 * (t % 7 == 3)}\n" for t in range(100)), {}, [0, 1])
    assert "warning" not in diff1d.messages


def test_one_origin_in_two_zones_is_warned_of(diff1d):
    (diff1d.folder / "g.csv").write_text("2030-06-15 10:00Z,2\n2030-06-15 13:00Z,3\n")
    (diff1d.folder / "f.csv").write_text(HOBO)
    both = BODY | {
        "table.f.columns": "2, 3",
        "table.g.file": "g.csv",
        "series.other": "g(t)",
        "time.end": 1,
    }
    for origin, warns in (("2030-06-15 11:00", True), ("2030-06-15 11:00+01:00", False)):
        diff1d.solve(both | {f"table.{name}.date_origin": origin for name in "fg"})
        assert ("in different zones" in diff1d.messages) == warns


def test_a_resumed_run_warns_beyond_a_table(diff1d):
    reads(diff1d, "0,1\n1,2\n", {"beyond": None}, [0, 1])
    assert "warning" not in diff1d.messages
    assert "set table.f.beyond" in diff1d.call("resume", diff1d.result, "time.end=2")
