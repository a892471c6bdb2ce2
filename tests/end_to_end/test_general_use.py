"""Storage, constraints, moving faces and stages with the rest of diff1d: bad input, resuming,
sweeps, ranks, fits and the commands."""

import csv
import io
import re
import xml.etree.ElementTree as ElementTree

import h5py
import numpy as np
import pytest
from harness import (
    BUILD,
    CPU,
    GPU,
    close,
    lines_of,
    opens_everywhere,
    read,
    resumes_and_extends,
    same_rows,
    slow,
)

BODY = {"grid.length": 1, "material.conductivity": 1, "initial.u": "1 + x", "time.end": 1}
ICE = {
    "layer.a.thickness": 0.2,
    "layer.a.storage": "u + 5",
    "layer.b.thickness": 0.8,
    "layer.b.front": "0, 0",
    "material.conductivity": 1,
    "left.value": 1,
    "right.value": -1,
    "time.end": 1,
}
LAYERS = ICE | {"layer.b.front": None}

# The problem, the key that the message must name with its line, its value, and the remedy.
REFUSALS = {
    "storage and capacity": (BODY | {"material.storage": "u"}, "material.capacity", 1, "Remove"),
    "falling storage": (BODY, "material.storage", "-u", "sign"),
    "storage that falls at the start": (BODY, "material.storage", "sin(2 * u)", "Make it rise"),
    "no level": (BODY | {"left.flux": 1}, "material.capacity", 0, "a value or an h"),
    "no level of a trap": (BODY | {"material.w.source": "u"}, "material.w.storage", 0, "source"),
    "uphill flux": (BODY, "material.flux", "2 * grad(u)", "-D * grad(u)"),
    "nested gradient": (BODY, "material.flux", "grad(grad(u))", "storage = 0"),
    "gradient at an end": (BODY, "left.flux", "grad(u)", "inflow_left"),
    "state left out": (BODY, "state.s.equation", "mean - 1", "Use s in it"),
    "no root": (BODY, "state.s.equation", "s^2 + 1", "better guess"),
    "any root": (
        BODY | {"state.r.equation": "r - s", "state.s.equation": "s - r"},
        "state.r.equation",
        "r - s",
        "determine",
    ),
    "rate and equation": (BODY | {"state.s.rate": 1}, "state.s.equation", "s", "Remove"),
    "no jump": (ICE | {"layer.a.storage": "u"}, "layer.b.front", "0, 0", "latent heat"),
    "front of the first layer": (ICE, "layer.a.front", "0, 0", "origin"),
    "one value": (ICE, "layer.b.front", 0, "two values"),
    "front and resistance": (ICE, "layer.b.resistance", 2, "Remove"),
    "moving ring": (BODY | {"grid.periodic": "true"}, "grid.length", "1 + t", "velocity"),
    "moving centre": (BODY | {"grid.geometry": "sphere"}, "grid.origin", "t", "small radius"),
    "length of u": (BODY, "grid.length", "1 + u", "series"),
    "moving capacity": (BODY | {"grid.length": "1 + t"}, "material.capacity", "exp(u)", "storage"),
    "potential without u": (LAYERS, "layer.b.potential", "t", "Use u"),
    "falling potential": (LAYERS, "layer.b.potential", "-u", "sign"),
    "partition of u": (LAYERS, "layer.b.partition", "u", "potential"),
    "cycles alone": (BODY, "time.cycles", 3, "[stages]"),
    "stage and series": (BODY, "stages.mean", "t > 1", "another"),
    "steady stages": (
        BODY | {"time.method": "steady", "time.end": None},
        "stages.a",
        "t > 1",
        "Remove",
    ),
    "water content": (BODY, "material.theta", "u", "'storage'"),
    "Sieverts": (LAYERS, "layer.b.sieverts", 2, "'potential'"),
    "speed of an end": (BODY, "right.speed", 2, "grid.length"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_bad_input_is_refused_with_its_line_and_a_remedy(diff1d, name):
    problem, key, value, remedy = REFUSALS[name]
    settings = problem | {key: value}
    message = diff1d.call("run", diff1d.write(settings), status=2)
    assert remedy in message
    assert set(map(int, re.findall(r"case\.ini:(\d+)", message))) & set(lines_of(settings, key))
    assert not diff1d.part.exists() and not diff1d.result.exists()


# k = 1 makes each fail at the given time, and k = 0 spares it.
FAULTS = {
    "falling storage": (
        BODY | {"material.storage": "u - u^3 / 27", "left.value": "1 + 4 * k * t"},
        6,
        r"storage falls as u rises at t = (\S+), near x = 0,",
    ),
    "vanishing body": (
        BODY | {"grid.length": "1 - 2 * k * t"},
        9,
        r"shrinks to nothing at t = (\S+), near x = 0\.",
    ),
    "lost root": (
        BODY | {"state.s.equation": "s^2 + k * t - 0.5", "state.s.initial": 1},
        None,
        r"does not determine s at t = (\S+):",
    ),
    "full body": (
        BODY | {"material.storage": "min(u, 2)", "left.flux": "k"},
        None,
        r"no solution at t = (\S+), near x",
    ),
    "jumping end": (
        BODY | {"grid.length": "1 + k * (t > 0.5)"},
        None,
        r"at t = (\S+), near x.* An end cannot jump",
    ),
    "stages that never last": (
        BODY | {"stages.a": "k * t > 0.5", "stages.b": "mean > 0"},
        10,
        r"at t = (\S+) every stage ends as soon as it begins",
    ),
}


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_during_the_run_gives_its_time_and_keeps_the_rows(diff1d, device, name):
    settings, status, pattern = FAULTS[name]
    settings = settings | device | {"grid.points": 21, "output.interval": 0.15}
    message = diff1d.call("run", diff1d.write(settings | {"parameters.k": 1}), status=1)
    close(float(re.search(pattern, message)[1]), 0.5, 0.02)
    assert np.isfinite(read(diff1d.part)["u"][:4]).all()
    diff1d.call("run", diff1d.write(settings | {"sweep.k": "0, 1"}), "-f", status=1)
    data = read(diff1d.result)
    assert data["status"][0] == 0 and data["status"][1] > 0 and status in (None, data["status"][1])
    assert np.isfinite(data["u"][:, 0]).all() and np.isnan(data["u"][-1, 1]).all()


def test_a_layer_that_shrinks_to_nothing_is_named(diff1d):
    settings = ICE | {"left.value": -1}
    assert "the layer a shrinks" in diff1d.call("run", diff1d.write(settings), status=1)
    data = diff1d.solve(settings | {"events.gone": "b_front < 1e-4", "time.until": "gone"})
    close(data["b_front"][-1], 1e-4, 1e-7)


EVERYTHING = ICE | {
    "parameters.level": 1,
    "grid.geometry": "cylinder",
    "grid.origin": 1,
    "layer.a.storage": "u + u^3 / 9 + 5",
    "layer.a.points": 13,
    "layer.b.points": 25,
    "left.value": None,
    "left.flux": "q",
    "probes.wall": 1,
    "state.q.equation": "q - 9 * heat * (level - u_wall)",
    "stages.heat": "inflow_left < 3.5 && stage_time > 0.1",
    "stages.idle": "u_wall < 0.3",
    "initial.u": "min(0.5, max(-1, 5 * (1.2 - x)))",
    "output.interval": 0.125,
    "time.tolerance": 1e-5,
    "run.verify": "false",
}


def test_the_datasets(diff1d):
    data = diff1d.solve(EVERYTHING)
    opens_everywhere(diff1d.result)
    assert data["position"].shape == data["u"].shape == (9, 38)
    close(data["position"][0], data["x"], 1e-4)
    close(data["position"][:, 12], data["b_front"], 1e-14)
    assert data["heat_end"].shape == (1000,) and np.isfinite(data["idle_end"][:2]).all()
    same_rows(diff1d.solve(data["config"]), data)
    thinned = diff1d.solve(EVERYTHING, "output.stride=5")
    close(thinned["position"][:, :-1], data["position"][:, ::5], 0)
    assert "position" not in diff1d.solve(EVERYTHING, "output.field=false")


@pytest.mark.writer
@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "settings",
    [
        EVERYTHING,
        EVERYTHING | {"time.tolerance": None, "time.dt": 0.01},
        BODY | {"grid.points": 21, "material.storage": "min(u, 3)", "left.flux": 9}
        | {"right.value": 2, "output.interval": 0.125},
    ],
    ids=["everything", "fixed steps", "flat storage"],
)  # fmt: skip
def test_resuming_and_extending_keep_the_bits(diff1d, device, settings):
    resumes_and_extends(diff1d, settings | device)


def test_a_run_can_start_from_one_that_has_moved(diff1d):
    settings = BODY | {"grid.length": "1 + t", "grid.points": 201, "output.interval": 0.5}
    expected = diff1d.solve(settings)
    diff1d.solve(settings, "time.end=0.5")
    diff1d.result.rename(diff1d.folder / "first.h5")
    later = {"initial.u": None, "initial.file": "first.h5", "time.start": 0.5}
    close(diff1d.solve(settings | later)["u"][-1], expected["u"][-1], 1e-4)


SWEEP = EVERYTHING | {"parameters.level": None, "sweep.level": "linspace(0.8, 1.1, 13)"}


def test_a_member_equals_its_own_run(diff1d):
    swept = diff1d.solve(SWEEP | {"time.cycles": 2})
    alone = diff1d.solve(EVERYTHING | {"time.cycles": 2, "parameters.level": 1.1})
    close(swept["idle_end"][-1], alone["idle_end"], 1e-4)
    for name in ("u", "position", "b_front"):
        close(swept[name][:2, -1], alone[name][:2], 1e-4)


@pytest.mark.mpi
@pytest.mark.slow
def test_ranks_share_the_members(diff1d):
    same_rows(diff1d.solve(SWEEP, ranks=3), diff1d.solve(SWEEP))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"run.gpu_memory": "400KB"},
        {"grid.degree": 6, "sweep.level": "linspace(0.8, 1.1, 1500)", "time.cycles": 3},
        {"layer.b.points": 1500},
        {"layer.b.points": 6000, "sweep.level": "0.8, 1"},
    ],
    ids=["one batch", "batches", "many elements", "beyond shared memory", "long members"],
)
def test_a_sweep_on_the_gpu(diff1d, more):
    expected = diff1d.solve(SWEEP | more | {"run.gpu_memory": None}, "run.device=cpu")
    data = diff1d.solve(SWEEP | more, "run.device=gpu")
    assert data["device"].startswith("gpu")
    close(data["idle_end"][:, :2], expected["idle_end"][:, :2], 1e-3)
    for name in ("position", "total", "b_front"):
        close(data[name][:3], expected[name][:3], 1e-3 * np.abs(expected[name][:3]).max())


def test_a_long_member_on_several_threads(diff1d):
    settings = EVERYTHING | {"layer.b.points": 9000, "time.end": 0.25, "run.device": "cpu"}
    one, two = (diff1d.solve(settings, f"run.threads={threads}") for threads in (1, 2))
    close(two["b_front"], one["b_front"], 1e-5)
    close(two["heat_end"][0], one["heat_end"][0], 1e-5)


@pytest.mark.parametrize("grid", [{}, {"layer.a.points": 6, "layer.b.points": 9}], ids=len)
def test_the_estimate_is_near_the_true_error(diff1d, grid):
    settings = ICE | {"initial.u": "max(-1, 1 - 5 * x)", "output.keep": "b_front"}
    exact = diff1d.solve(settings | {"grid.tolerance": 1e-8})["b_front"]
    data = diff1d.solve(settings | grid)
    true = np.abs(data["b_front"] - exact).max() / np.ptp(exact)
    assert true < 3 * data["estimated_error"] < 3 * max(3 * true, 1e-4)


@pytest.mark.fit
@pytest.mark.parametrize(
    "settings, series",
    [
        (ICE | {"layer.a.storage": "u + 5 * k"}, "b_front"),
        (BODY | {"material.storage": "u + k * u^2", "left.value": 0}, "total"),
        (
            BODY | {"left.flux": "k * on", "stages.on": "mean > 2", "stages.off": "t > 9"},
            "u_far",
        ),
    ],
    ids=["front", "storage", "stages"],
)
def test_a_fit_finds_what_made_its_data(diff1d, settings, series):
    settings = settings | {"probes.far": 1}
    made = diff1d.solve(settings | {"parameters.k": 1.3})
    table = np.column_stack([made["time"][1:], made[series][1:]])
    np.savetxt(diff1d.folder / "made.csv", table, "%.17g", ",")
    keys = {"fit.k": 0.8, "data.made.file": "made.csv", "data.made.series": series}
    diff1d.call("fit", diff1d.write(settings | keys), "-f")
    with h5py.File(diff1d.result) as file:
        close(file["fit/k"][()], 1.3, 1e-3)


def test_export(diff1d):
    def column(name, *arguments):
        text = diff1d.call("export", diff1d.result, *arguments)
        return [float(row[name]) for row in csv.DictReader(io.StringIO(text))]

    data = diff1d.solve(EVERYTHING | {"time.cycles": 2})
    for name in ("b_front", "heat", "q"):
        close(column(name), data[name], 0)
    close(column("x", "u"), data["position"].ravel(), 0)
    close(column("heat_end", "heat_end", "idle_end"), data["heat_end"], 0)


@pytest.mark.skipif(not (BUILD / "diff1d-cairo.so").exists(), reason="built without cairo")
@pytest.mark.parametrize("settings", [EVERYTHING, *slow(SWEEP)], ids=["one run", "sweep"])
def test_a_picture_shows_the_front(diff1d, settings):
    diff1d.solve(settings)
    diff1d.call("plot", diff1d.result, "-o", "picture.svg")
    assert "b_front" in "".join(
        ElementTree.parse(diff1d.folder / "picture.svg").getroot().itertext()
    )
