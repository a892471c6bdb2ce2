"""Bad input is refused with its cause and a remedy; good input may be saved in any usual way."""

import contextlib
import os
import pty
import re

import numpy as np
import pytest
from harness import SLAB, close, ini, read, same_rows

END_ALONE = {"time.dt": None, "time.steps": None, "time.end": 1}
LAYER = {"grid.points": None, "layer.a.thickness": 9}

REFUSALS = [
    ({"time.dt": 0.51}, "case.ini:9: time.dt.*largest stable dt is 0.5"),
    ({"right.h": 1, "right.ambient": 0, "time.dt": 0.26}, "stable dt is 0.25"),
    ({"grid.geometry": "sphere"}, "stable dt is 0.166666"),
    ({"material.source": "-8 * u"}, "stable dt is 0.1\\."),
    ({"material.diffusivity": "1 + 9 * u"}, "stable dt is 0.05"),
    (LAYER | {"layer.b.thickness": 9, "layer.b.diffusivity": 5}, "stable dt is 0.1\\."),
    ({"material.difusivity": 1}, "case.ini:6.*Did you mean 'diffusivity'"),
    ({"tiem.dt": 1}, "Did you mean \\[time\\]"),
    ({"grid.dt": 1}, "belongs in \\[time\\]"),
    ({"swoop.D": "1, 2"}, "unknown section"),
    ({"material.diffusivity": -1}, "diffusivity = -1.*negative"),
    ({"material.diffusivity": "1 - x / 50"}, "diffusivity is -0.01 at x = 50.5"),
    ({"material.diffusivity": "-u"}, "diffusivity is negative"),
    ({"material.conductivity": 1}, "contradicts"),
    ({"material.capacity": 2}, "Give a conductivity"),
    ({"initial.u": "1 / (x - 7)"}, "initial.u is inf at x = 7"),
    ({"initial.u": "sqrt(50 - x)"}, "nan at x = 51"),
    ({"initial.u": "1e39 + x", "run.precision": "single"}, "too large for single"),
    ({"initial.u": "t"}, "cannot depend on t"),
    ({"initial.u": "(" * 50000 + "1" + ")" * 50000}, "nested"),
    ({"grid.points": 1e12}, "host memory.*Use fewer points"),
    ({"grid.points": 1e30}, "too large"),
    ({"grid.points": 1e6, "time.steps": 1e9, "output.every": 1}, "its disk has"),
    ({"grid.points": 1}, "2 or more"),
    ({"grid.points": 10.5}, "whole number"),
    ({"grid.length": 99}, "make it 100"),
    ({"grid.dx": None}, "needs a length, or two of"),
    ({"grid.origin": 1e18}, "cannot resolve"),
    ({"time.end": 21}, "make it 20"),
    ({"time.steps": None}, "needs end"),
    ({"time.dt": "0,2"}, "comma"),
    ({"grid.dx": "100 mm"}, "no units"),
    ({"time.dt": "1 / 0"}, "not finite"),
    ({"time.tolerance": 1e-3}, "steps that diff1d chooses"),
    ({"time.method": "euler"}, "choose auto, explicit"),
    ({"output.every": 2, "output.snapshots": 3}, "contradicts"),
    ({"output.every": 2, "output.spacing": "log"}, "no effect"),
    ({"output.times": "3, 2"}, "increasing"),
    ({"output.times": "30"}, "outside the run"),
    (END_ALONE | {"output.every": 2}, "fixed step"),
    ({"left.value": 1, "left.flux": 1}, "contradicts"),
    ({"left.h": 1}, "go together"),
    ({"left.h": "1 - t / 10", "left.ambient": 0}, "negative at t = 10"),
    ({"output.file": "./case.ini"}, "an input of this run"),
    ({"left.value": "log(t)"}, "left.value is not finite"),
    ({"left.value": 1, "grid.periodic": "true"}, "no ends"),
    ({"left.value": 1, "grid.geometry": "cylinder"}, "centre"),
    ({"probes.p": 101}, "outside the body"),
    ({"parameters.t": 1}, "names a variable"),
    ({"parameters.a": "2 * a"}, r"ini:\d+: parameters.a.*circle: a uses a\."),
    (
        {
            "parameters.z": "a",
            "parameters.a": "b * t",
            "parameters.b": "1 + c",
            "parameters.c": "a",
        },
        "parameters.a.*circle: a uses b uses c uses a",
    ),
    (
        {"parameters.a": "b", "parameters.b": "t", "initial.u": "a"},
        "'a', which depends on t.*only x",
    ),
    ({"parameters.a": "x", "time.dt": "a"}, "'a', which depends on x"),
    ({f"parameters.p{i}": f"p{i + 1}" for i in range(300)}, "in the order of use"),
    ({"layer.a.thickness": 9}, "grid.points.*no effect"),
    (LAYER | {"layer.a.resistance": 1}, "no layer to its left"),
    (
        {"time.method": "exponential", "material.diffusivity": "1 + u"},
        "material.diffusivity makes the problem nonlinear",
    ),
    ({"time.method": "exponential", "left.value": "t^2"}, "left.value depends on t"),
    ({"time.method": "exponential", "material.source": "u"}, "material.source grows"),
    ({"time.method": "exponential", "run.device": "gpu", "left.value": "t"}, "runs on the CPU"),
    ({"output.file": "."}, "cannot be the result"),
    ({"output.file": "case.ini/a.h5"}, "cannot write in the folder"),
]


@pytest.mark.parametrize("change, cause", REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_refusals_touch_nothing(diff1d, change, cause):
    diff1d.result.parent.mkdir()
    diff1d.result.write_text("an older result")
    config = diff1d.write(SLAB | change)
    before = diff1d.files()
    message = diff1d.call("run", config, "--force", status=2)
    assert re.search(cause, message), message
    assert diff1d.files() == before


@pytest.mark.parametrize(
    "text, cause",
    [
        ("dt = 1\n", "before any section"),
        ("[time]\ndt = 1\nDT = 2\n", "case.ini:3: 'dt' is repeated"),
        ("[time]\ndt: 1\n", "key = value"),
        ("[time]\ndt =\n", "no value"),
        ("[time\n", "[name]"),
        ("[layer]\n", "[layer.NAME]"),
        ("[layer.a]\n[layer.a]\n", "repeated"),
        ("ab\0\0\1", "not a text file"),
    ],
)
def test_broken_text(diff1d, text, cause):
    assert cause in diff1d.call(diff1d.write(text), status=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
def test_configs_as_people_save_them(diff1d, encoding):
    clean = diff1d.solve(SLAB)
    lines = [
        "  " + line + " ; °C"
        for line in ini(SLAB | {"time.dt": '"0.2"'}).replace("[grid]", "[ Grid ]").splitlines()
    ]
    (diff1d.folder / "case.ini").write_bytes(
        "\r\n".join(lines).replace("dx", "DX").encode(encoding)
    )
    assert diff1d.call("check", "case.ini").startswith(clean["config"])


TABLE = SLAB | {"table.f.file": "f.csv", "table.f.beyond": "hold", "initial.u": "f(x)"}


@pytest.mark.parametrize(
    "text, columns",
    [
        ("0,1.5\n50,2.5\n100,-1\n", None),
        ("A title, with a comma\n\nb,a,c\n1.5,0,x\n\n2.5,50,y\n-1,100,z\n,,\n", "a, b"),
        ("a;b\r\n0;1,5\r\n50;2,5\r\n100;-1\r\n", "A, 2"),
        ("# note\n0\t1.5\n50\t2.5 # note\n100\t-1", None),
        ("  0  1,5\n 50  2,5\n100 -1,0\n", None),
        ('"a, m","b"\n"0","1,5"\n"50","2,5"\n"100","-1"\n', None),
    ],
)
def test_tables_as_people_save_them(diff1d, text, columns):
    (diff1d.folder / "f.csv").write_text(text)
    data = diff1d.solve(TABLE | {"table.f.columns": columns})
    close(data["u"][0], np.interp(data["x"], [0, 50, 100], [1.5, 2.5, -1]), 1e-15)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("0,1\n1,n/a\n2,3\n", "f.csv:2: 'n/a'"),
        ("0,1\n1,inf\n2,3\n", "f.csv:2: 'inf'"),
        ("O,1\n1,2\n2,3\n", "f.csv:1: 'O'"),
        ("0,1\n2,2\n1,3\n", "f.csv:3: 1 follows 2"),
        ("a,b\n0,1,5\n1,2,5\n", "f.csv:2: this row has 3 cells"),
        ("0;1,500\n1;2,500\n", "decimals or thousands"),
        ("t a b\n0 1 5\n1   6\n2 3 7\n", "f.csv:3: this row has 2 cells"),
        ("0,1\n", "fewer than two rows"),
    ],
)
def test_bad_tables(diff1d, text, cause):
    (diff1d.folder / "f.csv").write_text(text)
    assert cause in diff1d.call(diff1d.write(TABLE), status=2)


def test_leaving_a_table_and_an_unused_parameter_are_warned_of(diff1d):
    (diff1d.folder / "f.csv").write_text("0,1\n10,2\n")
    data = diff1d.solve(
        SLAB | {"table.f.file": "f.csv", "left.value": "f(t)", "parameters.spare": 1}
    )
    assert "read at 20" in diff1d.messages and "'spare'" in diff1d.messages
    close(data["u"][:, 0], np.interp(data["time"], [0, 10], [1, 2]), 1e-15)


@pytest.mark.parametrize(
    "settings, overrides, expected",
    [
        ({}, ["time.end=4"], "20 of dt = 0.2"),
        ({"time.steps": None, "time.end": 4}, ["time.steps=5"], "0 to 1\n"),
        ({}, ["grid.length=10"], "11 points"),
        ({"grid.points": None, "grid.length": 10}, ["grid.points=6"], "x from 0 to 10, dx = 2"),
        (
            {"grid.points": None, "grid.length": 10},
            ["grid.dx=3"],
            "5 points, x from 0 to 10, dx = 2.5",
        ),
        ({"grid.periodic": "true", "grid.dx": None, "grid.length": 101}, [], "dx = 1\n"),
        ({"output.snapshots": 5, "output.spacing": "log"}, ["output.every=50"], "3 rows"),
        ({"output.every": 50}, ["output.every="], "101 rows"),
        ({"parameters.n": 5, "grid.points": "2^n"}, ["parameters.n=4"], "16 points"),
    ],
)
def test_overrides(diff1d, settings, overrides, expected):
    assert expected in diff1d.call("check", diff1d.write(SLAB | settings), *overrides)
    assert not diff1d.result.parent.exists()


def test_an_override_never_displaces_another(diff1d):
    diff1d.call("check", diff1d.write(SLAB), "output.every=2", "output.snapshots=3", status=2)
    diff1d.call("check", "case.ini", "time.steps=2", "time.end=3", status=2)


def test_the_command_line(diff1d):
    for command in ("run", "check", "converge", "resume", "finish", "selftest"):
        assert f"Usage: diff1d {command}" in diff1d.call(command, "--help")
    for words in (
        [],
        ["run"],
        ["run", "none.ini"],
        ["run", "a.ini", "--fast"],
        ["run", "a.ini", "-o"],
    ):
        diff1d.call(*words, status=2)
    assert "Did you mean 'check'" in diff1d.call("chekc", status=2)
    expected = diff1d.solve(SLAB)
    assert "--force" in diff1d.call("case.ini", status=2)
    assert diff1d.call("case.ini", "-q", "-o", "a/b/c.h5", "initial.u=1") == ""
    same_rows(diff1d.solve(diff1d.call("check", "case.ini")), expected)
    assert (diff1d.folder / "a/b/c.h5").exists()


def test_a_terminal_gets_a_progress_bar(diff1d):
    screen, terminal = pty.openpty()
    diff1d.start(diff1d.write(SLAB | {"time.steps": 1e11}), stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while b"left" not in shown:
            shown += os.read(screen, 999)
    assert b"\r[" in shown and b"updates/s" in shown


def test_the_search_for_a_grid_and_the_check_show_progress(diff1d):
    """The clock is fast, so that each phase seems long."""
    rod = {"grid.length": 1, "material.diffusivity": "1 + u", "left.value": 1, "time.end": 1}
    for points, phase in [(None, "0% .* choosing the grid"), (50, "100% .* checking the result")]:
        diff1d.solve(rod | {"grid.points": points}, env={"FAULT_CLOCK": 100_000})
        assert re.search(phase, diff1d.messages)
        assert not re.search(r"e\+\d+ h", diff1d.messages)


@pytest.mark.parametrize("method", ["explicit", "implicit"])
@pytest.mark.parametrize(
    "values",
    [
        {"parameters.a": 0.5},
        {"sweep.a": "0.5, 0.25"},
        pytest.param({"sweep.a": "0.5, 0.25", "run.device": "gpu"}, marks=pytest.mark.gpu),
    ],
)
def test_a_named_formula_equals_its_text_written_out(diff1d, method, values):
    names = {
        "k": "(1 + a * e5^2)",
        "e5": "(u / (1.e5 + t))",
        "place": "(x / 100)",
        "sin": "(2 * a)",
    }
    keys = {
        "material.diffusivity": "k",
        "material.source": "sin(e5) * place - k * e5",
        "initial.u": "1e5 * place * sin",
        "right.flux": "k - 1",
    }
    common = SLAB | values | {"time.method": method}
    named = diff1d.solve(
        common | keys | {f"parameters.{name}": text for name, text in names.items()}
    )
    for name, text in names.items():
        keys = {
            key: re.sub(rf"(?<![\w.]){name}\b(?!\()", text, value) for key, value in keys.items()
        }
    same_rows(diff1d.solve(common | keys), named)
    assert np.ptp(named["uptake_right"]) > 1


def test_a_named_formula_is_evaluated_once(diff1d):
    """Written out, the last would have 2^60 terms."""
    halves = {f"parameters.p{i}": f"(p{i - 1} + p{i - 1}) / 2" if i else "u" for i in range(61)}
    settings = SLAB | {
        "initial.u": 1,
        "time.method": "implicit",
        "time.dt": None,
        "time.steps": None,
    }
    data = diff1d.solve(settings | halves | {"material.source": "-p60", "time.end": 1})
    close(data["mean"][-1], np.exp(-1), 1e-6)


def test_a_config_near_its_limits(diff1d):
    (diff1d.folder / "f.csv").write_text("0,0\n100,1\n")
    chain = {f"parameters.p{i}": f"p{i - 1} + 1" if i else 0 for i in range(12000)}
    tables = {f"table.f{i}.file": "f.csv" for i in range(2000)}
    initial = "p11999" + "".join(f" + f{i}(x)" for i in range(2000))
    source = "0" + " + 1e-30 * sin(u)" * 5000
    settings = {"initial.u": initial, "material.source": source, "time.steps": 1}
    data = diff1d.solve(SLAB | chain | tables | settings)
    assert data["u"][0, [0, -1]].tolist() == [11999, 13999]


@pytest.mark.parametrize("text", ["# t v\n0 1\n9 2\n", "# Made today\n#,t,v\n7,0,1\n8,9,2\n"])
def test_a_header_may_be_a_comment(diff1d, text):
    (diff1d.folder / "f.csv").write_text(text)
    table = {"table.f.file": "f.csv", "table.f.columns": "t, v", "initial.u": "f(9)"}
    assert diff1d.solve(SLAB | table)["mean"][0] == 2


@pytest.mark.parametrize("header", ["t (s) v (K) w", '"t" "v"'])
def test_a_header_whose_words_are_not_its_columns_is_refused(diff1d, header):
    (diff1d.folder / "f.csv").write_text(f"{header}\n1 0 1.5\n2 1 2.5\n")
    table = {"table.f.file": "f.csv", "table.f.columns": "t, v", "initial.u": "f(x)"}
    assert "by number" in diff1d.call(diff1d.write(SLAB | table), status=2)


@pytest.mark.parametrize("key", ["output.times", "sweep.a"])
def test_lists_as_people_write_them(diff1d, key):
    settings = SLAB | {"parameters.a": 1, "initial.u": "a"}
    assert "commas" in diff1d.call(diff1d.write(settings | {key: "1,5; 2,5"}), status=2)
    assert "ambiguous" in diff1d.call(diff1d.write(settings | {key: "1,5, 7,8"}), status=2)
    assert "two values" in diff1d.call("check", diff1d.write(settings | {key: "0,5"}))
    assert "warning" not in diff1d.call(
        "check", diff1d.write(settings | {key: "1,2,5 ; 3 of them"})
    )


def test_windows_signs_survive(diff1d):
    (diff1d.folder / "a.ini").write_bytes(ini(SLAB | {"units.u": "‰ – €"}).encode("cp1252"))
    assert "u = ‰ – €" in diff1d.call("check", "a.ini")


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#NAME?"])
def test_a_spreadsheet_error_does_not_pass_for_a_comment(diff1d, cell):
    (diff1d.folder / "f.csv").write_text(f"#TITLE\n0,1\n{cell},2\n9,3\n")
    table = {"table.f.file": "f.csv", "initial.u": "f(x)"}
    assert f"f.csv:3: '{cell}'" in diff1d.call(diff1d.write(SLAB | table), status=2)


@pytest.mark.unsanitized
def test_a_long_chain_of_series_takes_little_memory(diff1d):
    chain = {f"series.s{i}": f"s{i - 1} + mean" for i in range(1, 3000)}
    chain |= {
        "series.s0": "late",
        "series.late": "t",
        "results.r": "s2999 - s1",
        "results.q": "2 * r",
    }
    assert diff1d.peak_bytes("run", diff1d.write(SLAB | chain), "-q")[0] < 250e6
    data = read(diff1d.result)
    for i in (1, 70, 2999):
        close(data[f"s{i}"], data["time"] + i * data["mean"], 1e-8)
    close(data["q"], 2 * 2998 * data["mean"][-1], 1e-8)


@pytest.mark.unsanitized
def test_a_source_of_many_sines(diff1d):
    waves = np.arange(1, 2001)
    source = " + ".join(f"sin({n} * x / 2000)" for n in waves)
    data = diff1d.solve(SLAB | {"material.source": source, "initial.u": 0, "run.verify": "false"})
    expected = 20 * np.sum(2000 / waves * (1 - np.cos(waves / 20)))
    close(data["total"][-1], expected, 0.02 * expected)
