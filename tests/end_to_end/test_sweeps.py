"""A sweep's members are the runs that they stand for, on every device and by every method."""

import signal

import h5py
import numpy as np
import pytest
from harness import (
    CPU,
    GPU,
    SLAB,
    close,
    has_reader,
    opens_everywhere,
    read,
    same_rows,
    unsanitized,
    whole_rows,
)

SMALL = SLAB | {"output.snapshots": 3, "initial.u": "sin(x / 7)", "probes.p": 20.5}
CHOSEN = {"time.dt": None, "time.steps": None, "time.end": 20}
LAYERS = {
    "grid.points": None,
    "grid.dx": None,
    "layer.a.thickness": 30,
    "layer.a.points": 31,
    "layer.b.thickness": "40 + 10 * a",
    "layer.b.points": 38,
    "layer.b.partition": "a + 1.1",
    "layer.b.resistance": "a + 3",
}

# Each is swept over these values of a, which include those that a single run simplifies.
VALUES = [0, 0.3, 1, 2]
PROBLEMS = {
    "diffusivity": {"material.diffusivity": "a"},
    "boundaries": {"left.value": "a", "right.h": "a / 9", "right.ambient": "1 - a"},
    "source": {"material.source": "a * cos(x)", "initial.u": "x^a / 1e4", "probes.p": "9 * a"},
    "periodic": {"grid.periodic": "true", "material.diffusivity": "1 + a * sin(x) / 3"},
    "sphere": {"grid.geometry": "sphere", "grid.grading": "1 + a / 9", "time.dt": 0.1},
    "layers": LAYERS | {"right.flux": 0.01},
}
FUNCTIONS = {
    "factor": {"material.diffusivity": "0.5 + a * u^2 / 2", "left.value": "t / (a + 20)"},
    "exponent": {"material.source": "-u * abs(u)^floor(a) / 9", "right.flux": "-u * a / 9"},
    "choice": {"material.diffusivity": "if(a > 0.5, 1 + u^2, 1)"},
    "layered": LAYERS | {"layer.b.diffusivity": "1 + u^2 / 9", "layer.a.source": "t < 3 + a"},
}


def members_and_runs(diff1d, settings, device, values=VALUES):
    sweep = diff1d.solve(settings | device | {"sweep.a": ", ".join(map(str, values))})
    assert sweep["device"] == device["run.device"] and not sweep["status"].any()
    for index, value in enumerate(values):
        alone = {"parameters.a": value, "time.method": sweep["method"], "run.device": "cpu"}
        run = diff1d.solve(settings | alone)
        assert np.array_equal(
            sweep["position"][index] if "position" in sweep else sweep["x"], run["x"]
        )
        series = [name for name in run if np.ndim(sweep[name]) > 1]
        assert len(series) >= 11
        yield {name: sweep[name][:, index] for name in series}, run


def agree(member, run, tolerance):
    for name, values in member.items():
        close(values, run[name], tolerance * (1 + np.abs(run[name]).max()))


@pytest.mark.parametrize("device", [CPU, GPU, pytest.param({"run.device": "reference"}, id="ref")])
@pytest.mark.parametrize("name", [*PROBLEMS, *FUNCTIONS])
def test_explicit_members_equal_their_runs_to_the_bit(diff1d, device, name):
    settings = SMALL | (PROBLEMS | FUNCTIONS)[name]
    if name in ("boundaries", "factor"):
        settings["run.precision"] = "single"
    for member, run in members_and_runs(diff1d, settings, device):
        assert member["u"].tobytes() == run["u"].tobytes()
        agree(member, run, 1e-12)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("name", PROBLEMS)
def test_exponential_members_equal_their_runs(diff1d, device, name):
    settings = SMALL | PROBLEMS[name] | CHOSEN | {"time.method": "exponential"}
    for member, run in members_and_runs(diff1d, settings, device):
        agree(member, run, 1e-11)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("name", [*PROBLEMS, *FUNCTIONS])
def test_implicit_members_equal_their_runs(diff1d, device, name):
    settings = SMALL | (PROBLEMS | FUNCTIONS)[name] | {"time.method": "implicit"}
    for steps, tolerance in (({"time.dt": 2, "time.steps": 9}, 1e-10), (CHOSEN, 1e-5)):
        for member, run in members_and_runs(diff1d, settings | steps, device):
            agree(member, run, tolerance)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("method", ["explicit", "exponential", "implicit"])
def test_members_of_every_length(diff1d, device, method):
    lengths = [2, 9, 255, 256, 257, 1000, 4096] + [4609, 50021] * (method != "implicit")
    for turn, points in enumerate(lengths):
        boundaries = [PROBLEMS["boundaries"], PROBLEMS["periodic"], PROBLEMS["diffusivity"]][
            turn % 3
        ]
        settings = (
            SMALL | boundaries | {"grid.points": points, "probes.p": 0.5, "time.method": method}
        )
        settings["time.steps"] = 500
        if method == "implicit":
            settings |= {
                "time.dt": 1e4,
                "time.steps": 3,
                "run.precision": "single" * (turn == 5) or None,
            }
        for member, run in members_and_runs(diff1d, settings, device, [0.3, 1.7]):
            close(
                member["u"], run["u"], 0 if method == "explicit" else 2e-7 if turn == 5 else 1e-10
            )


@pytest.mark.parametrize("device", [CPU, GPU])
def test_each_member_chooses_its_steps_and_meets_its_own_pulse(diff1d, device):
    pulse = {"left.flux": "if(t > 10 * a && t < 10 * a + 1e-3, 1e3, 0)", "initial.u": 0}
    pulse |= {"time.method": "implicit"}
    data = diff1d.solve(SMALL | CHOSEN | device | pulse | {"sweep.a": "0.1, 0.77, 1.9, 5"})
    close(data["total"][-1], [1, 1, 1, 0], 1e-9)
    with h5py.File(diff1d.result) as file:
        assert len(set(file["restart/steps"][-1])) > 2


def test_one_driven_member_gives_all_of_them_short_explicit_steps(diff1d):
    settings = SLAB | CHOSEN | {"sweep.a": "0, 2", "left.value": "if(a > 1, t, 0)"}
    settings |= {"time.method": "explicit", "output.snapshots": 20}
    assert "2000 of dt = 0.01" in diff1d.call("check", diff1d.write(settings))


def test_lists_and_ranges_combine_with_the_last_key_fastest(diff1d):
    sweep = {
        "sweep.a": "1, 2",
        "sweep.b": "linspace(0, top, 3)",
        "sweep.c": "logspace(1e-3, 10, 5)",
    }
    settings = SMALL | sweep | {"parameters.top": 1, "parameters.s": "a + b", "initial.u": "s + c"}
    data = diff1d.solve(settings)
    expected = np.meshgrid([1, 2], [0, 0.5, 1], [1e-3, 1e-2, 0.1, 1, 10], indexing="ij")
    for name, values in zip("abc", expected, strict=True):
        assert np.array_equal(data[name], values.ravel())
    assert np.array_equal(data["member"], np.arange(30)) and "position" not in data
    close(data["u"], (data["a"] + data["b"] + data["c"])[:, None], 0)
    assert "warning" not in diff1d.messages
    same_rows(diff1d.solve(data["config"]), data)


@pytest.mark.skipif(not has_reader("netcdf4"), reason="xarray or netCDF4 is not installed")
def test_xarray_selects_by_parameter(diff1d):
    diff1d.solve(SMALL | LAYERS | {"sweep.a": "1, 2", "sweep.b": "3, 4, 5", "initial.u": "b"})
    opens_everywhere(diff1d.result)
    with pytest.importorskip("xarray").open_dataset(diff1d.result) as runs:
        assert runs["u"].dims == ("time", "member", "x")
        assert runs["position"].dims == ("member", "x")
        assert runs.set_index(member=["a", "b"]).sel(a=2, b=4)["u_p"][0] == 4


def test_draws_depend_only_on_the_seed_and_the_member(diff1d):
    draws = {"sweep.a": "uniform(1, 3)", "sweep.b": "normal(5, 2)", "sweep.c": "lognormal(7, 0.5)"}
    settings = SMALL | {"initial.u": "a + b + c", "sweep.samples": 20000, "time.steps": 1}
    many = diff1d.solve(settings | draws, "output.field=false")
    close([many["a"].mean(), many["a"].var()], [2, 1 / 3], 0.015)
    close([many["b"].mean(), many["b"].std()], [5, 2], 0.05)
    close([np.median(many["c"]) / 7, np.log(many["c"]).std()], [1, 0.5], 0.015)
    close(np.corrcoef([many[name] for name in "abc"]), np.eye(3), 0.025)
    assert many["a"].min() > 1 and many["a"].max() < 3
    few = diff1d.solve(settings | dict(reversed(draws.items())), "sweep.samples=3", "run.threads=1")
    assert all(np.array_equal(few[name], many[name][:3]) for name in "abc")
    # A seed must give these draws in every later version.
    assert few["a"].tolist() == [2.519552291917506, 1.374892529540855, 2.3591675764235953]
    assert not np.any(
        diff1d.solve(settings | draws, "sweep.samples=3", "sweep.seed=1")["a"] == few["a"]
    )


@pytest.mark.parametrize(
    "table", ["a,b\n2,0.5\n1,1.5\n", "Trial 4\n\nb;a\n0,5;2\n1,5;1\n", ",a,b\n0,2,.5\n1,1,1.5"]
)
def test_a_table_of_members_lives_on_in_the_result(diff1d, table):
    (diff1d.folder / "members.csv").write_text(table)
    settings = SMALL | {"sweep.file": "members.csv", "initial.u": "a", "left.value": "b"}
    whole = diff1d.solve(settings, "output.every=50")
    assert (whole["a"].tolist(), whole["b"].tolist()) == ([2, 1], [0.5, 1.5])
    diff1d.solve(settings, "output.every=50", "time.steps=50")
    (diff1d.folder / "members.csv").unlink()
    diff1d.call("resume", diff1d.result, "time.steps=100")
    same_rows(read(diff1d.result), whole)


def test_members_share_an_initial_file(diff1d):
    start = diff1d.solve(SMALL)["u"][-1]
    diff1d.result.rename(diff1d.folder / "start.h5")
    settings = SMALL | {"initial.u": None, "initial.file": "start.h5"} | PROBLEMS["diffusivity"]
    close(diff1d.solve(settings | {"sweep.a": "1, 2, 0.5"})["u"][0], start, 0)


USES_A = {"material.diffusivity": "a"}


@pytest.mark.parametrize(
    "settings, words",
    [
        (USES_A | {"sweep.a": "1, 9, 3"}, ["unstable", "0.0555", "member 1, with a = 9"]),
        (USES_A | {"sweep.a": "1, 2, -1, -2"}, ["negative", "member 2, with a = -1"]),
        (USES_A | {"sweep.a": "-1, 1"}, ["negative", "member 0, with a = -1"]),
        ({"initial.u": "1 / (x - a)", "sweep.a": "0.5, 3"}, ["x = 3", "a = 3"]),
        ({"probes.p": "a", "sweep.a": "1, 200"}, ["outside", "a = 200"]),
        (USES_A | {"grid.points": "n", "sweep.n": "50, 60", "sweep.a": "1, 2"}, ["'n'", "points"]),
        ({"grid.points": None, "grid.length": "a", "sweep.a": "50, 60"}, ["'a'", "points"]),
        (LAYERS | {"layer.b.resistance": "a", "sweep.a": "1, 0"}, ["'a'", "points"]),
        ({"time.steps": "a", "sweep.a": "5, 6"}, ["'a'", "time.steps"]),
        ({"parameters.b": "if(a, 1, 2)", "time.dt": "b / 9", "sweep.a": "0, 1"}, ["'a'", "dt"]),
        ({"output.snapshots": None, "output.times": "1, a", "sweep.a": "2, 3"}, ["'a'", "times"]),
        ({"sweep.a": "1, 2"}, ["no formula uses 'a'"]),
        ({"sweep.mean": "1, 2"}, ["dataset"]),
        ({"sweep.u_p": "1, 2"}, ["dataset"]),
        ({"sweep.t": "1, 2"}, ["variable"]),
        ({"sweep.samples": 5}, ["no effect"]),
        (USES_A | {"sweep.a": "1, 2", "sweep.seed": 5}, ["no effect"]),
        (USES_A | {"sweep.a": "0,5, 1,5"}, ["comma"]),
        (USES_A | {"sweep.a": "uniform(0, 1)"}, ["samples"]),
        (USES_A | {"sweep.b": "1, 2", "sweep.a": "uniform(0, 1)"}, ["sweep.a", "samples"]),
        (USES_A | {"sweep.a": "1, 2", "sweep.file": "case.ini"}, ["contradicts"]),
        (USES_A | {"sweep.a": "linspace(1, 2)"}, ["linspace(first, last, count)"]),
        (USES_A | {"sweep.a": "logspace(0, 2, 5)"}, ["not 0"]),
        (USES_A | {"sweep.a": "normal(1, -1)", "sweep.samples": 2}, ["sd"]),
        (USES_A | {"sweep.a": "linspace(1, 2, 1e30)"}, ["members"]),
        (USES_A | {"sweep.a": "linspace(1, 2, 1e9)", "grid.points": 1e4}, ["memory"]),
        (
            FUNCTIONS["choice"] | {"sweep.a": "0, 1", "time.method": "exponential"},
            ["nonlinear", "a = 1"],
        ),
    ],
)
def test_bad_sweeps_are_refused_before_the_first_step(diff1d, settings, words):
    message = diff1d.call("run", diff1d.write(SMALL | settings), status=2)
    assert all(word in message for word in words), message
    assert not diff1d.result.parent.exists()


def test_an_override_that_the_sweep_would_hide_is_refused(diff1d):
    config = diff1d.write(SMALL | USES_A | {"parameters.a": 1, "sweep.a": "1, 2"})
    assert "sweep.a=" in diff1d.call("run", config, "parameters.a=2", status=2)
    assert "one problem" in diff1d.call("converge", config, status=2)
    diff1d.call("run", config, "parameters.a=2", "sweep.a=")
    assert read(diff1d.result)["u"].ndim == 2


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "settings, status",
    [
        ({"material.source": "(a == 1) * (t > 9) * 1e308"}, 1),
        ({"material.diffusivity": "1 - (a == 1) * (t > 9) * 2"}, 2),
        ({"material.diffusivity": "1 - (a == 1) * (t > 9) * 2", "time.method": "implicit"}, 2),
        ({"material.diffusivity": "1 + (a == 1) * (t > 9) * 2"}, 3),
        ({"material.source": "(a == 1) * u^2 / 10", "initial.u": 1} | CHOSEN, 4),
    ],
)
def test_a_member_that_fails_is_marked_and_the_rest_finish(diff1d, device, settings, status):
    settings = SMALL | device | settings
    message = diff1d.call("run", diff1d.write(settings | {"sweep.a": "0, 1, 2"}), status=1)
    assert "1 of 3 members failed" in message and "member 1, with a = 1" in message
    data = read(diff1d.result)
    assert data["status"].tolist() == [0, status, 0]
    for name in ("u", "mean", "uptake_left", "u_p"):
        assert np.isnan(data[name][2:, 1]).all() and np.isfinite(data[name][:2, 1]).all()
    assert "1 of 3" in diff1d.call("resume", diff1d.result, "time.end=40", status=1)
    longer = read(diff1d.result)
    assert longer["status"].tolist() == [0, status, 0] and np.isnan(longer["u"][2:, 1]).all()
    assert np.isfinite(longer["u"][:, ::2]).all()
    assert np.array_equal(data["u"][:, ::2], diff1d.solve(settings | {"sweep.a": "0, 2"})["u"])


@pytest.mark.writer
@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("method", ["explicit", *unsanitized("exponential", "implicit")])
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_sweep_resumes_to_the_bit(diff1d, device, method, stop):
    settings = SMALL | LAYERS | device | CHOSEN | {"time.method": method}
    # Large rows soon fill the queue, so the slow disk holds the solver back.
    settings |= {"output.snapshots": 1000, "sweep.a": "0, 1, 2", "run.threads": 2}
    settings |= {"layer.a.points": 2000, "layer.b.points": 2000, "time.end": 0.1}
    whole = diff1d.solve(settings)
    diff1d.result.unlink()
    process = diff1d.start("run", "case.ini", env={"FAULT_DELAY": 100})
    diff1d.wait_for_rows(process, 2)
    process.send_signal(stop)
    diff1d.end(process, -stop if stop == signal.SIGKILL else 128 + stop)
    rows = whole_rows(diff1d.part)
    assert rows < 1001
    same_rows(read(diff1d.part), whole, rows)
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), whole)


@pytest.mark.parametrize("device", [CPU, GPU])
def test_a_stop_interrupts_a_long_row_and_finish_keeps_the_rest(diff1d, device):
    settings = SMALL | LAYERS | device | {"sweep.a": "0, 1, 2", "time.steps": 1e12}
    process = diff1d.start("run", diff1d.write(settings))
    diff1d.wait_for_rows(process, 1)
    process.send_signal(signal.SIGINT)
    assert "diff1d resume" in diff1d.end(process, 130)
    diff1d.call("finish", diff1d.part)
    kept, whole = read(diff1d.result), diff1d.solve(settings, "time.steps=1")
    assert np.array_equal(kept["u"], whole["u"][:1])
    assert np.array_equal(kept["position"], whole["position"])


def test_a_damaged_member_is_not_resumed(diff1d):
    diff1d.solve(SMALL | USES_A | {"sweep.a": "1, 2"})
    with h5py.File(diff1d.result, "r+") as file:
        file["u"][-1, 1, 50] += 1e-3
    assert "damaged" in diff1d.call("resume", diff1d.result, "time.steps=200", status=2)


@pytest.mark.unsanitized
@pytest.mark.slow
def test_many_members_need_little_more_than_their_fields(diff1d):
    settings = SMALL | {"sweep.a": "linspace(0, 1, 3e5)", "grid.points": 32, "run.device": "cpu"}
    settings |= PROBLEMS["periodic"] | {"output.field": "false", "output.snapshots": 20}
    assert diff1d.peak_bytes(diff1d.write(settings), "run.threads=2")[0] < 3e5 * 32 * 8 + 150e6
    with h5py.File(diff1d.result) as file:
        close(file["total"][-1], file["total"][0, 0], 1e-12)
        assert np.all(np.diff(file["max"][-1]) != 0)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["diffusivity", "boundaries", "periodic", "factor"])
def test_members_that_share_a_warp(diff1d, name):
    for points, method in (
        (3, "explicit"),
        (41, "exponential"),
        (200, "explicit"),
        (256, "explicit"),
        (1021, "explicit"),
    ):
        settings = (
            SMALL
            | (PROBLEMS | FUNCTIONS)[name]
            | {"sweep.a": "linspace(0.1, 2, 9001)", "probes.p": 1}
        )
        settings |= {
            "grid.points": points,
            "output.snapshots": 1,
            "time.method": None if name in FUNCTIONS else method,
        }
        got, expected = (diff1d.solve(settings, f"run.device={on}") for on in ("gpu", "cpu"))
        same_rows(got, expected)


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["explicit", "implicit"])
@pytest.mark.alone
def test_batches_give_the_same_bits_from_one_compilation(diff1d, method):
    settings = SMALL | {
        "sweep.a": "linspace(0, 2, 20001)",
        "sweep.m": "1, 2",
        "time.method": method,
    }
    settings |= {"material.diffusivity": "0.5 + a * abs(u)^m / 2", "run.device": "gpu"}
    cache = {"XDG_CACHE_HOME": diff1d.folder / "cache"}
    whole = diff1d.solve(settings, env=cache)
    assert len(list((diff1d.folder / "cache/diff1d").iterdir())) == 1
    capped = diff1d.solve(settings, "run.gpu_memory=2MB", env=cache)
    assert (whole["streamed"], capped["streamed"]) == (0, 1)
    same_rows(capped, whole)
    close(
        whole["u"][:, -1], diff1d.solve(settings, "sweep.a=2", "run.device=cpu")["u"][:, -1], 1e-10
    )
    assert "one member" in diff1d.call("run", "case.ini", "-f", "run.gpu_memory=1KB", status=2)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "grid",
    [
        {"grid.degree": 6, "grid.points": [7, 25, 49, 121, 409]},
        {"grid.degree": 1, "grid.points": [5, 30, 250, 700]},
        {"grid.degree": 1, "grid.points": [20, 700], "grid.periodic": "true"},
    ],
    ids=["elements", "points", "ring"],
)
def test_a_member_does_not_depend_on_its_neighbours(diff1d, device, grid):
    """Among them are easy ones, some that take many more steps, and some that blow up."""
    settings = device | grid | {"grid.length": 1, "time.end": 0.1, "time.tolerance": 1e-3}
    settings |= {
        "initial.u": "1 + sin(2 * pi * x) / 2",
        "material.diffusivity": "1 + u^2 / 9",
        "material.source": "(a == 2) * 100 * u^2 + 20 * sin(100 * a^2 * t)",
        "events.mixed": "max - min < 0.5",
        "output.snapshots": 3,
        "run.verify": "false",
    }
    on_gpu = device["run.device"] == "gpu"
    values = np.random.default_rng(1).choice(4, 1100 if on_gpu else 40, p=[0.7, 0.1, 0.1, 0.1])
    (diff1d.folder / "members.csv").write_text("a\n" + "\n".join(map(str, values)))
    cache = {"XDG_CACHE_HOME": diff1d.folder / "cache"}
    for points in grid["grid.points"]:
        results = []
        for members in ({"sweep.file": "members.csv"}, {"sweep.a": "0, 1, 2, 3", "run.threads": 1}):
            config = diff1d.write(settings | members | {"grid.points": points})
            diff1d.call("run", config, "-f", status=1, env=cache)
            results.append(read(diff1d.result))
        mixed, few = results
        assert (few["status"] != 0).tolist() == [False, False, True, False]
        for name in ("status", "mixed"):
            assert np.array_equal(mixed[name], few[name][values], equal_nan=True)
        for name in ("u", "total", "max"):
            assert np.array_equal(mixed[name], few[name][:, values], equal_nan=True)
        alone = {"grid.points": points, "parameters.a": 3, "run.device": "cpu"}
        on_cpu = diff1d.solve(settings | alone)
        close(few["u"][:, 3], on_cpu["u"], 1e-3)
    assert len(list(diff1d.folder.glob("cache/diff1d/*"))) == on_gpu


def test_a_warning_that_any_member_deserves_is_given(diff1d):
    (diff1d.folder / "f.csv").write_text("0,1\n20,2\n")
    diff1d.solve(
        SMALL | {"table.f.file": "f.csv", "left.value": "f(a * t)", "sweep.a": "1, 5, 6"},
        "run.verify=false",
    )
    assert diff1d.messages.count("is read at 100") == diff1d.messages.count("warning") == 1
    diff1d.solve(
        SMALL | {"run.precision": "single", "initial.u": "a + x / 99", "sweep.a": "0, 1e6"}
    )
    assert "cannot resolve" in diff1d.messages


def test_rows_are_committed_however_many_steps_are_chosen(diff1d):
    driven = {"left.value": "sin(a * t)", "time.end": 3e7, "output.snapshots": 3000}
    process = diff1d.start("run", diff1d.write(SMALL | CHOSEN | driven | {"sweep.a": "0.1, 0.2"}))
    diff1d.wait_for_rows(process, 2)
    assert whole_rows(diff1d.part) < 3001


@pytest.mark.parametrize("device", [CPU, GPU])
def test_implicit_members_read_a_table_of_u(diff1d, device):
    (diff1d.folder / "f.csv").write_text("-2,0.5\n0,1\n0.5,3\n2,2\n")
    settings = SMALL | CHOSEN | {"table.f.file": "f.csv", "material.diffusivity": "1 + a * f(u)"}
    for member, run in members_and_runs(diff1d, settings, device):
        agree(member, run, 1e-5)


@pytest.mark.writer
@pytest.mark.slow
def test_several_batches_commit_their_rows_in_rounds(diff1d):
    settings = SLAB | {"grid.points": 9, "initial.u": "a * x", "material.diffusivity": 1e-5}
    settings |= {"time.steps": 4e5, "output.field": "false", "run.device": "cpu", "run.threads": 2}
    settings |= {"output.snapshots": 400}  # Under TSan a hundredth of the run takes two minutes.
    process = diff1d.start("run", diff1d.write(settings), "sweep.a=linspace(0, 1, 40001)")
    diff1d.wait_for_rows(process, 2)
    process.send_signal(signal.SIGTERM)
    diff1d.end(process, 128 + signal.SIGTERM)
    rows, stopped = whole_rows(diff1d.part), read(diff1d.part)
    few = diff1d.solve(settings | {"sweep.a": "0, 0.5, 1"})
    assert rows < 401 and np.array_equal(stopped["max"][:rows, ::20000], few["max"][:rows])


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.parametrize("device", [CPU, GPU])
def test_rounds_stay_short_if_the_first_batches_are_quick(diff1d, device):
    settings = SLAB | CHOSEN | device | {"grid.points": 9, "left.value": "sin(a * t)"}
    settings |= {"sweep.a": "0, 100", "sweep.b": "linspace(0, 1, 20000)", "initial.u": "0 * b"}
    settings |= {"output.field": "false", "time.end": 400 if device == GPU.values[0] else 20}
    process = diff1d.start("run", diff1d.write(settings), "run.threads=2")
    diff1d.wait_for_rows(process, 2)
    assert whole_rows(diff1d.part) < 90


TINY = {"grid.points": 3, "grid.dx": 1, "material.diffusivity": 1, "initial.u": "a"}
TINY |= {"time.end": 1, "output.snapshots": 1}


def test_each_combination_gets_the_same_draws(diff1d):
    draws = TINY | {"sweep.a": "normal(5, 1)", "sweep.samples": 4}
    alone = diff1d.solve(draws)["a"]
    mixed = diff1d.solve(draws | {"sweep.b": "1, 2, 3", "initial.u": "a * b"})
    assert np.array_equal(mixed["a"], np.tile(alone, 3))
    close(mixed["mean"][-1], np.outer([1, 2, 3], alone).ravel(), 1e-12)


@pytest.mark.parametrize(
    "spread, to_normal",
    [
        ("normal(0, 1, 0, inf)", np.asarray),
        ("lognormal(1, 1, 1, inf)", np.log),
        ("normal(0, 1, -inf, 0)", np.negative),
    ],
)
def test_bounds_truncate_a_draw(diff1d, spread, to_normal):
    """Half of a normal distribution has the mean sqrt(2 / pi), and the mean square 1."""
    half = to_normal(diff1d.solve(TINY | {"sweep.a": spread, "sweep.samples": 20000})["a"])
    assert half.min() > 0
    close([half.mean(), np.mean(half**2) / 2], [np.sqrt(2 / np.pi), 0.5], 0.02)


@pytest.mark.parametrize(
    "spread", ["normal(0, 1, 2, 1)", "normal(0, 1, 9, 10)", "lognormal(1, 1, -2, -1)"]
)
def test_bounds_that_no_draw_meets(diff1d, spread):
    settings = TINY | {"sweep.a": spread, "sweep.samples": 2}
    assert "fewer than one draw" in diff1d.call(diff1d.write(settings), status=2)
