"""The shipped configs."""

import subprocess

import h5py
import numpy as np
import pytest
from harness import BUILD, ROOT, close, read

GALLERY = [
    "classic",
    "wall",
    "carburising",
    "permeation",
    "battery_particle",
    "front",
    "infiltration",
    "intermetallic",
    "battery_cycles",
    "uncertainty",
]


def run_shipped(diff1d, name, *overrides):
    diff1d.messages = diff1d.call(ROOT / f"configs/{name}.ini", "-o", diff1d.result, *overrides)
    assert "warning" not in diff1d.messages
    return read(diff1d.result)


@pytest.mark.parametrize("name", GALLERY)
def test_the_gallery_runs_and_balances(diff1d, name):
    data = run_shipped(diff1d, name)
    unexplained = data["total"] - data["uptake_left"] - data["uptake_right"]
    close(unexplained, unexplained[0], 1e-10 * data["total"].max())
    assert not np.array_equal(data["u"][0], data["u"][-1])


def peaks(values):
    inner = values[1:-1]
    return 1 + np.flatnonzero(
        (inner > values[:-2]) & (inner >= values[2:]) & (inner > values.max() / 9)
    )


@pytest.mark.unsanitized
def test_the_desorption_spectrum_has_two_peaks(diff1d):
    data = run_shipped(diff1d, "desorption")
    close(data["T"][peaks(-data["inflow_left"])], [498.3, 657.1], 2.4)
    close(
        data["total"] + data["shallow_total"] + data["deep_total"] - data["uptake_left"],
        1.7e-9,
        1e-20,
    )


def test_the_ground_freezes_down_to_the_pipe(diff1d):
    data = run_shipped(diff1d, "freezing_ground")
    unexplained = data["total"] - data["uptake_left"] - data["uptake_right"]
    close(unexplained, unexplained[0], 1e-12 * unexplained[0])
    assert data["u_pipe"].min() < -0.5 and np.sum(np.abs(data["u_pipe"] + 1) < 1) > 4


@pytest.mark.unsanitized
def test_the_column_returns_its_dose_late(diff1d):
    data = run_shipped(diff1d, "column", "time.end=500", "output.snapshots=1000")
    close(data["uptake_right"][-1], -10, 1e-6)
    close(np.average(data["time"], weights=data["u_outlet"]), 5 + 30 * (0.4 + 0.8), 0.01)


@pytest.mark.unsanitized
def test_the_pattern_needs_a_fast_substrate(diff1d):
    assert len(peaks(run_shipped(diff1d, "pattern")["a"][-1])) == 5  # And one at x = 0.
    close(run_shipped(diff1d, "pattern", "-f", "material.s.diffusivity=5")["a"][-1], 1, 1e-4)


def test_the_intermetallic_grows_as_the_root_of_time(diff1d):
    data = run_shipped(diff1d, "intermetallic")
    close(data["width"][1:], 29.33493 * np.sqrt(data["time"][1:] / 800), 2e-3)


def test_the_battery_keeps_to_its_protocol(diff1d):
    data = run_shipped(diff1d, "battery_cycles")
    close(data["voltage"][data["hold"] == 1], 4.1, 1e-5)
    close(
        data["current"][data["hold"] == 0],
        (data["charge"] - data["discharge"])[data["hold"] == 0],
        1e-9,
    )
    close(data["rest_end"] - data["hold_end"], 1800, 1e-6)
    close(data["time"][-1], data["discharge_end"][4], 0)


def test_the_u_value(diff1d):
    resistances = [1 / 7.7, 0.012 / 0.25, 0.1 / 0.5, 0.1 / 0.035, 0.102 / 0.77, 1 / 25]
    close(run_shipped(diff1d, "u_value")["U"], 1 / sum(resistances), 1e-12)


def test_the_periodic_wall_agrees_with_transfer_matrices(diff1d):
    matrix = np.array([[1, 0.04], [0, 1]], complex)
    for thickness, conductivity, capacity in ((0.1, 0.04, 42000), (0.2, 1.8, 2.4e6)):
        k = np.sqrt(2j * np.pi / 86400 * capacity / conductivity)
        cosh, sinh = np.cosh(k * thickness), np.sinh(k * thickness)
        matrix = matrix @ [[cosh, sinh / (conductivity * k)], [conductivity * k * sinh, cosh]]
    impedance = (matrix @ [0.13, 1])[0]
    resistance = 0.17 + 0.1 / 0.04 + 0.2 / 1.8
    data = run_shipped(diff1d, "periodic_wall")
    close(data["mean_gain"], 2 / resistance, 1e-4)
    close(data["decrement"], resistance / abs(impedance), 1e-4)
    close(data["shift"], np.angle(impedance) * 12 / np.pi, 2e-3)


def test_the_voltammogram_follows_randles_and_sevcik(diff1d):
    data = run_shipped(diff1d, "voltammogram")
    expected = -0.44629 * 96485 * 7e-6 * np.sqrt(96485 / (8.314 * 298.15) * data["rate"] * 1e-9)
    close(data["peak"] / expected, 1, 5e-4)
    close(data["separation"], 0.0578, 5e-4)


def test_larger_meatballs_take_longer(diff1d):
    data = run_shipped(diff1d, "cooking_time")
    assert np.corrcoef(data["radius"], data["done"])[0, 1] > 0.9
    close(np.median(data["done"]), 635, 15)


@pytest.mark.fit
def test_the_sorption_fit_finds_what_made_its_data(diff1d):
    messages = diff1d.call("fit", ROOT / "configs/sorption.ini", "-o", diff1d.result)
    with h5py.File(diff1d.result) as file:
        for name, truth in ("D", 3.2e-12), ("saturation", 2.6):
            close(file[f"fit/{name}"][()], truth, 3 * file[f"fit/{name}_error"][()])
    assert "warning" not in messages + diff1d.call("run", ROOT / "configs/sorption.ini")


@pytest.mark.gpu
def test_the_gpu_example(diff1d):
    data = run_shipped(diff1d, "gpu")
    x = data["x"][:-9999]
    close(data["mean"], data["mean"][0], 1e-12)
    close(data["u"][-1, :-9999], 1 + np.sin(2e-10 * x**2) * np.exp(-8e4 * (4e-10 * x) ** 2), 1e-4)


@pytest.mark.gpu
def test_the_large_example_on_a_small_machine(diff1d):
    data = run_shipped(
        diff1d, "large_domain", "parameters.n=2e8", "run.gpu_memory=512MB", "run.device=gpu"
    )
    decay = (1 - 0.8 * np.sin(np.pi / 500) ** 2) ** np.array([0, 4096, 8192])
    assert data["streamed"] == 1 and "done: 8192 explicit steps" in diff1d.messages
    close(data["u"], np.outer(decay, np.sin(2 * np.pi * (data["x"] % 500) / 500)), 1e-11)


@pytest.mark.parametrize("name, size", [("gpu", []), ("large_domain", ["parameters.n=2e6"])])
def test_the_examples_for_a_gpu_start_without_a_warning(diff1d, name, size):
    few_steps = ["time.steps=2", "output.snapshots=1", "output.field=false"]
    assert np.isfinite(run_shipped(diff1d, name, "run.device=cpu", *few_steps, *size)["max"]).all()


def test_the_examples_are_built_in(diff1d):
    names = [line.split()[0] for line in diff1d.call("example").splitlines()]
    files = {path.stem: path for path in (ROOT / "configs").iterdir()}
    assert sorted(names) == sorted(files)
    for name, path in files.items():
        assert diff1d.call("example", name) == diff1d.call("example", path.name) == path.read_text()
    assert "Did you mean 'wall'" in diff1d.call("example", "wal", status=2)


def test_make_run(tmp_path):
    """The real recipe, in a folder of its own and with the program that is already built."""
    for name in ("Makefile", "configs", "packaging", "scripts", "src", "include", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    command = ["make", "-s", "run", f"BUILD={BUILD}", "SUBMAKE=:", "NO_INSTALL=1", "-o", "FORCE"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in ("classic", "wall"):
        assert np.isfinite(read(tmp_path / f"output/{name}.h5")["u"]).all()
        if (BUILD / "diff1d-cairo.so").exists():
            assert (tmp_path / f"output/{name}.png").read_bytes().startswith(b"\x89PNG")
