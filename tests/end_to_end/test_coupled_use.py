"""Coupled problems with the rest of diff1d: bad input, resuming, sweeps, ranks and the commands."""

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

TRAP = {
    "parameters.trapping": "8 * u * (5 - w) - 2 * w",
    "grid.length": 1,
    "grid.points": 41,
    "material.diffusivity": 1,
    "material.source": "-trapping",
    "material.w.source": "trapping",
    "left.value": 1,
    "time.end": 2,
    "output.interval": 0.25,
}
EVERYTHING = TRAP | {
    "material.T.conductivity": "1 + w",
    "material.T.latent_heat": 2,
    "material.T.melting": "0.3, 0.5",
    "material.velocity": "1 - grad(T) / 9",
    "left.value": "bath",
    "left.T.value": 1,
    "left.T.held": "t < 1.1",
    "right.outflow": "true",
    "state.bath.initial": 1,
    "state.bath.rate": "-inflow_left / 9",
    "probes.p": 0.3,
    "units.w": "1/m^3",
    "units.bath": "mol",
    "time.tolerance": 1e-4,
}

# The key that the message must name with its line, more keys, and what it must say.
REFUSALS = {
    "undeclared in a formula": ("material.source", {"material.source": "-ww"}, "'ww'"),
    "undeclared at an end": ("left.v.value", {"left.v.value": 1}, "[material.v]"),
    "undeclared at the start": ("initial.v", {"initial.v": 1}, "[material.v]"),
    "undeclared gradient": ("material.velocity", {"material.velocity": "grad(v)"}, "field"),
    "field and parameter": ("parameters.w", {"parameters.w": 1}, "name"),
    "field and state": ("state.w.rate", {"state.w.rate": 1}, "name"),
    "field and dataset": ("material.time.source", {"material.time.source": 1}, "name"),
    "field and series": ("material.w.source", {"material.w_total.source": 1}, "name"),
    "probe and series": ("material.w.source", {"probes.total": 0.5}, "name"),
    "circle": ("parameters.a", {"parameters.a": "b + w", "parameters.b": "a"}, "circle"),
    "end of a trap": ("left.w.value", {"left.w.value": 1}, "immobile"),
    "negative capacity": ("material.w.capacity", {"material.w.capacity": -1}, "0"),
    "capacity of u": ("material.w.capacity", {"material.w.capacity": "w - 1"}, "above 0"),
    "inflow": ("right.outflow", {"right.outflow": "true", "material.velocity": -1}, "enters"),
    "outflow at rest": ("right.outflow", {"right.outflow": "true"}, "velocity"),
    "held with no value": ("right.held", {"right.held": "t < 1"}, "value"),
    "no melting range": ("material.w.latent_heat", {"material.w.latent_heat": 1}, "melting"),
    "backward melting": (
        "material.w.melting",
        {"material.w.latent_heat": 1, "material.w.melting": "1, 0"},
        "melting",
    ),
    "field in a rate": ("state.s.rate", {"state.s.rate": "w"}, "series"),
    "not finite": ("material.w.source", {"material.w.source": "log(w)"}, "not finite"),
    "seventeen fields": (
        "material.f14.source",
        {f"material.f{n}.source": 1 for n in range(15)},
        "16",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_bad_input_is_refused_with_its_line(diff1d, name):
    key, keys, words = REFUSALS[name]
    message = diff1d.call("run", diff1d.write(TRAP | keys), status=2)
    assert words in message
    assert set(map(int, re.findall(r"case\.ini:(\d+)", message))) & set(lines_of(TRAP | keys, key))
    assert not diff1d.part.exists() and not diff1d.result.exists()


@pytest.mark.parametrize("method", ["explicit", "exponential"])
@pytest.mark.parametrize(
    "keys",
    [
        {"material.w.source": 1},
        {"material.velocity": 1},
        {"material.capacity": "1 + u"},
        {"material.latent_heat": 1, "material.melting": "0, 1"},
        {"material.conductivity": "1 + grad(u)^2"},
        {"state.s.rate": 1},
        {"left.held": "t < 1"},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_a_method_that_does_not_apply_is_refused(diff1d, method, keys):
    settings = {"grid.length": 1, "grid.points": 5, "material.conductivity": 1, "left.value": 1}
    settings |= {"time.dt": 1e-3, "time.steps": 2} | keys
    assert diff1d.solve(settings)["method"] == "implicit"
    message = diff1d.call("check", "case.ini", f"time.method={method}", status=2)
    assert next(iter(keys)).removesuffix(".source").removesuffix(".rate") in message


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "keys, status, words",
    [
        ({"material.w.capacity": "1 - k * w"}, 6, "material.w.capacity"),
        ({"material.velocity": "1 - k * t", "right.outflow": "true"}, 7, "right.outflow"),
        ({"state.s.initial": 1, "state.s.rate": "k * s^2"}, None, "state.s.rate"),
    ],
    ids=["capacity", "backflow", "runaway"],
)
def test_a_fault_during_the_run_names_its_key(diff1d, device, keys, status, words):
    settings = TRAP | keys | device
    assert words in diff1d.call("run", diff1d.write(settings | {"parameters.k": 1}), status=1)
    assert read(diff1d.part)["time"][0] == 0
    diff1d.call("run", diff1d.write(settings | {"sweep.k": "0.1, 1"}), "-f", status=1)
    data = read(diff1d.result)
    assert data["status"][0] == 0 and data["status"][1] > 0 and status in (None, data["status"][1])
    assert np.isfinite(data["w"][:, 0]).all() and np.isnan(data["w"][-1, 1]).all()


def test_the_datasets(diff1d):
    data = diff1d.solve(EVERYTHING)
    opens_everywhere(diff1d.result)
    for name in ("u", "w", "T"):
        assert data[name].shape == (9, 41)
        close(data[f"{name}_p"], data[name][:, 12], 1e-14)
    for name in ("bath", "w_total", "w_max", "T_inflow_left", "T_uptake_right", "T_flux_p"):
        assert data[name].shape == (9,)
    with h5py.File(diff1d.result) as file:
        assert (file["w"].attrs["units"], file["bath"].attrs["units"]) == (b"1/m^3", b"mol")
    same_rows(diff1d.solve(data["config"]), data)
    thinned = diff1d.solve(EVERYTHING, "output.stride=8", "output.precision=single")
    close(thinned["T"], data["T"][:, ::8].astype(np.float32), 0)
    close(diff1d.solve(EVERYTHING, "output.field=false")["T_total"], data["T_total"], 0)


@pytest.mark.writer
@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize(
    "settings",
    [
        EVERYTHING,
        TRAP | {"time.dt": 0.1},
        TRAP
        | {"grid.length": None, "grid.points": None, "grid.dx": 0.05, "layer.a.thickness": 0.5}
        | {"layer.b.thickness": 0.5, "layer.b.partition": 2, "layer.b.w.initial": 1},
    ],
    ids=["everything", "fixed steps", "layers"],
)
def test_resuming_and_extending_keep_the_bits(diff1d, device, settings):
    resumes_and_extends(diff1d, settings | device)


def test_a_damaged_field_is_not_resumed(diff1d):
    diff1d.solve(TRAP)
    with h5py.File(diff1d.result, "r+") as file:
        file["w"][-1, 7] *= 0.99
    assert "damaged" in diff1d.call("resume", diff1d.result, "time.end=3", status=2)


def test_a_run_can_start_from_another(diff1d):
    expected = diff1d.solve(TRAP)
    diff1d.solve(TRAP, "time.end=1")
    diff1d.result.rename(diff1d.folder / "first.h5")
    data = diff1d.solve(TRAP | {"initial.file": "first.h5", "time.start": 1})
    for name in ("u", "w"):
        close(data[name], expected[name][4:], 1e-4)


SWEEP = EVERYTHING | {"sweep.L": "linspace(1, 2, 37)", "grid.length": "L"}


@pytest.mark.mpi
@pytest.mark.slow
def test_ranks_share_the_members(diff1d):
    expected = diff1d.solve(SWEEP)
    same_rows(diff1d.solve(SWEEP, ranks=3), expected)
    assert "without mpirun" in diff1d.call("run", diff1d.write(TRAP), "-f", ranks=2, status=2)


@pytest.mark.gpu
@pytest.mark.parametrize("points, memory", [(41, None), (41, "200KB"), (1500, None)])
def test_a_sweep_on_the_gpu(diff1d, points, memory):
    """In one batch, in several, and with members too large for shared memory."""
    settings = SWEEP | {"grid.points": points, "time.end": 0.5 if points < 99 else 1e-4}
    expected = diff1d.solve(settings, "run.device=cpu")
    data = diff1d.solve(settings | {"run.gpu_memory": memory}, "run.device=gpu")
    assert data["device"].startswith("gpu")
    for name in ("u", "w", "T", "bath", "T_total", "uptake_right", "position"):
        close(data[name], expected[name], 2e-3)


def test_check_and_converge(diff1d):
    config = diff1d.write(TRAP | {"state.s.rate": "w_total"})
    assert re.search(r"method = implicit", diff1d.call("check", config))
    report = diff1d.call("converge", config)
    found = re.findall(r"grid +\w: estimated error (\S+), observed order (\S+)", report)
    assert len(found) == 3
    close([float(order) for _, order in found], 2, 0.3)
    coarse = diff1d.solve(TRAP)["w"][1:]
    true = np.abs(coarse - diff1d.solve(TRAP, "grid.points=641")["w"][1:, ::16]).max()
    close(float(found[1][0]), true, 0.3 * true)


def test_export(diff1d):
    data = diff1d.solve(EVERYTHING)
    rows = list(csv.DictReader(io.StringIO(diff1d.call("export", diff1d.result))))
    for name in ("bath", "total", "w_total", "T_flux_p"):
        close([float(row[name]) for row in rows], data[name], 0)
    rows = list(csv.DictReader(io.StringIO(diff1d.call("export", diff1d.result, "T"))))
    close([float(row["T"]) for row in rows], data["T"].ravel(), 0)


@pytest.mark.skipif(not (BUILD / "diff1d-cairo.so").exists(), reason="built without cairo")
@pytest.mark.parametrize("settings", [EVERYTHING, *slow(SWEEP)], ids=["one run", "sweep"])
def test_a_picture_has_a_panel_for_each_field(diff1d, settings):
    diff1d.solve(settings)
    diff1d.call("plot", diff1d.result, "-o", "picture.svg")
    labels = {
        text.strip()
        for text in ElementTree.parse(diff1d.folder / "picture.svg").getroot().itertext()
    }
    assert {"u", "w (1/m^3)", "T"} <= labels and any("bath" in label for label in labels), labels


@pytest.mark.unsanitized
def test_memory_grows_linearly_with_the_points(diff1d):
    config = diff1d.write(TRAP | {"time.end": None, "time.dt": 1e-3, "time.steps": 1})
    peaks = [
        diff1d.peak_bytes("run", config, "-f", "-q", f"grid.points={points}")[0]
        for points in (2e5, 4e5, 8e5)
    ]
    close((peaks[2] - peaks[1]) / (peaks[1] - peaks[0]), 2, 0.2)
    assert peaks[2] < 500 * 8e5
