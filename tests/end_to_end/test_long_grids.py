"""Rational jumps, and implicit steps on one long chain."""

from decimal import Decimal, getcontext

import numpy as np
import pytest
from harness import CPU, GPU, STREAMED, close, read, same_rows, slow, unsanitized

ROD = {"grid.length": 1, "material.diffusivity": 1, "output.snapshots": 2}
JUMPS = {"time.method": "exponential"}


@pytest.mark.parametrize("device", [CPU, GPU, STREAMED])
@pytest.mark.parametrize("points", [1001, 200003])
@pytest.mark.parametrize("periodic", [False, True])
def test_a_mode_decays_exactly_on_any_grid(diff1d, device, points, periodic):
    settings = {"grid.points": points, "grid.periodic": periodic, "time.end": 0.01}
    data = diff1d.solve(ROD | device | settings | {"initial.u": "300 + cos(2 * pi * x)"})
    intervals = points - (not periodic)
    rate = (2 * intervals * np.sin(np.pi / intervals)) ** 2
    assert data["method"] == "exponential"
    close(data["u"][-1], 300 + np.cos(2 * np.pi * data["x"]) * np.exp(-0.01 * rate), 3e-13)
    close(data["total"], 300, 1e-11)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("points", [1001, 5001, 200001])
def test_refining_the_grid_keeps_a_tail(diff1d, device, points):
    settings = {"grid.points": points, "initial.u": 1, "left.value": 0, "right.value": 0}
    data = diff1d.solve(ROD | device | settings | {"time.end": 4, "output.snapshots": 8})
    close(data["mean"][1:] / (8 / np.pi**2 * np.exp(-(np.pi**2) * data["time"][1:])), 1, 1e-4)


def exact_jump(mass, conductance, sink, source, w, time):
    """The matrix exponential by scaling and squaring, with 80 digits."""
    getcontext().prec = 80
    mass, conductance, sink, source, w = (
        np.array([Decimal(value) for value in array])
        for array in (mass, conductance, sink, source, w)
    )
    size = len(mass)
    difference = np.diff(np.eye(size, dtype=int), axis=0).astype(object)
    flows = -difference.T @ (conductance[:, None] * difference) - np.diag(sink)
    step = np.zeros((size + 1, size + 1), dtype=object)
    step[:size] = np.c_[flows, source] / mass[:, None] * Decimal(time) / 2**160
    power = np.eye(size + 1, dtype=int).astype(object) + step + step @ step / 2
    for _ in range(160):
        power = power @ power
    return (power @ np.r_[w, 1])[:size].astype(float)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("end", [1e-6, *slow(1, 1e5), 1e9])
@pytest.mark.parametrize("h", [0, 1e-3, 1e12])
def test_any_stiffness_is_exact(diff1d, device, end, h):
    """The conductances span 16 decades, which leaves a computed eigenvector no digits."""
    settings = {"grid.dx": 1, "grid.points": 21, "time.end": end, "output.snapshots": 1}
    settings |= {"material.conductivity": "10^(8 * sin(x^2))", "material.capacity": "10^sin(3 * x)"}
    settings |= {"initial.u": "sin(x^3)^2", "left.flux": 1e-9, "right.h": h, "right.ambient": 2}
    data = diff1d.solve(device | JUMPS | settings | {"material.source": "(x - 20 * u) * 1e-11"})
    x = data["x"]
    volume = np.r_[0.5, np.ones(19), 0.5]
    expected = exact_jump(
        volume * 10 ** np.sin(3 * x),
        10 ** (8 * np.sin((x[:-1] + 0.5) ** 2)),
        2e-10 * volume + h * (x == 20),
        1e-11 * x * volume + 2 * h * (x == 20) + 1e-9 * (x == 0),
        data["u"][0],
        end,
    )
    close(data["u"][-1], expected, 1e-12)
    close(data["uptake_left"][-1], 1e-9 * end, 1e-23 * end)


ENDS = {
    "held": {"left.value": 1, "right.value": -2},
    "fluxes": {"left.flux": 1, "right.flux": -0.25},
    "exchange": {"left.h": 1e15, "left.ambient": 3, "right.h": 0.1, "right.ambient": -1},
    "formulas": {"left.flux": "2 - 3 * u", "right.value": 1},
    "mixed": {"left.value": 5, "right.flux": 1, "right.h": 2, "right.ambient": 1},
}


@pytest.mark.parametrize("device", [CPU, GPU, STREAMED])
@pytest.mark.parametrize("ends", ENDS)
def test_uptakes_balance_on_a_fine_grid(diff1d, device, ends):
    settings = {"grid.points": 100001, "material.diffusivity": "1 + x", "grid.grading": 50}
    data = diff1d.solve(ROD | device | settings | ENDS[ends] | {"time.end": 0.3})
    close(data["uptake_left"] + data["uptake_right"], data["total"], 1e-12)
    stepped = diff1d.solve(
        ROD | settings | ENDS[ends] | {"time.end": 0.3, "grid.points": 2001},
        "time.method=implicit",
        "time.tolerance=1e-8",
    )
    for name in ("uptake_left", "uptake_right", "mean"):
        close(data[name][1:], stepped[name][1:], 2e-6)


@pytest.mark.parametrize("device", [CPU, GPU])
def test_a_jump_leaves_a_level_field_and_empty_ground_as_they_are(diff1d, device):
    settings = ROD | device | {"grid.points": 50001, "grid.grading": 3, "time.end": 1e-5}
    level = {"initial.u": 293.15, "left.value": 293.15, "right.h": 7, "right.ambient": 293.15}
    data = diff1d.solve(settings | level)
    assert np.all(data["u"] == 293.15) and np.all(data["uptake_right"] == 0)
    data = diff1d.solve(settings | {"left.value": 1, "right.value": 1})
    close(data["u"][:, 30000], 0, 1e-100)
    assert np.all((data["u"] == 0) | (np.abs(data["u"]) > np.finfo(float).tiny))


@pytest.mark.parametrize("device", [CPU, GPU, STREAMED])
@pytest.mark.parametrize("source", [0, "if(a > 1, x - a * u, 0)"])
def test_members_jump_as_their_own_runs_do(diff1d, device, source):
    settings = ROD | {"grid.points": 700, "material.diffusivity": "a", "material.source": source}
    settings |= {"left.value": "a", "right.flux": "1 - a * u", "time.end": 0.1}
    sweep = diff1d.solve(settings | device | {"sweep.a": "linspace(0.5, 2, 31)"})
    for member in (0, 13, 30):
        own = diff1d.solve(settings | {"parameters.a": 0.5 + member / 20, "run.device": "cpu"})
        for name in ("u", "uptake_left", "uptake_right"):
            close(sweep[name][:, member], own[name], 1e-12)


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("memory", [None, "1MB"])
def test_each_member_of_a_long_uniform_slab_has_its_own_tables(diff1d, device, memory):
    settings = ROD | JUMPS | {"grid.points": 9001, "material.diffusivity": "a", "time.end": 0.01}
    settings |= {"initial.u": "cos(3 * pi * x)", "sweep.a": "0, 1, 7", "run.gpu_memory": memory}
    data = diff1d.solve(settings | device)
    rates = np.array([[0], [1], [7]]) * (2 * 9000 * np.sin(1.5 * np.pi / 9000)) ** 2
    close(data["u"][-1], np.cos(3 * np.pi * data["x"]) * np.exp(-0.01 * rates), 1e-12)


def test_a_jump_beyond_double_precision_is_refused(diff1d):
    config = diff1d.write(ROD | JUMPS | {"grid.points": 99, "time.end": 1e200})
    assert "time.method = implicit" in diff1d.call("run", config, status=2)


FORCING = {
    "held": {"left.value": "f(t)", "right.flux": "2 * f(t - 0.05) - u"},
    "exchange": {"left.h": 30, "left.ambient": "f(t) + t", "right.flux": "f(mod(t, 0.35))"},
    "steps": {"table.f.interpolation": "step", "left.value": "f(t)", "right.flux": "f(t)"},
    "source": {"material.source": "f(t) * sin(3 * x) - u", "right.value": "abs(t - 0.37)"},
    "pulse": {"material.source": "if(t > 0.4 && t < 0.401, 1e3 * (x < 0.2), 0 * f(t))"},
    "ring": {"grid.periodic": True, "material.source": "min(f(t), 0.5) * x"},
}


@pytest.mark.parametrize("name", FORCING)
@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_forcing_that_is_linear_between_breakpoints_is_exact(diff1d, name, device):
    (diff1d.folder / "f.csv").write_text("-1,0\n0,1\n0.13,-1\n0.3,2\n0.31,0\n0.77,1\n2,1\n")
    settings = ROD | FORCING[name] | {"table.f.file": "f.csv", "grid.points": 41, "time.end": 1}
    jumped = diff1d.solve(settings | {"run.device": device})
    stepped = diff1d.solve(settings, "time.method=implicit", "time.tolerance=1e-12")
    assert jumped["method"] == "exponential"
    for series in ("u", "uptake_left", "uptake_right"):
        close(jumped[series], stepped[series], 1e-10)


@pytest.mark.parametrize(
    "keys",
    [
        {"left.value": "t * t"},
        {"left.value": "abs(t * t - 0.3)"},
        {"left.flux": "1 / (1 + t)"},
        {"left.flux": "if(t < 0.5, -u, 0)"},
        {"left.h": "1 + (t > 0.5)", "left.ambient": 1},
        {"material.source": "t > x"},
        {"material.source": "max(t - x, 0)"},
        {"material.source": "t * (1 - u)"},
        {"material.diffusivity": "1 + (t > 0.5)"},
    ],
    ids=str,
)
def test_other_formulas_of_t_take_implicit_steps(diff1d, keys):
    config = diff1d.write(ROD | keys | {"grid.points": 11, "time.end": 1})
    assert "method = implicit" in diff1d.call("check", config)
    assert "depends on t" in diff1d.call("run", config, "time.method=exponential", status=2)


@pytest.mark.parametrize("keys", [{"left.value": 1}, {"left.value": "abs(t - 0.3)"}], ids=str)
def test_jumps_extend_to_the_bit_and_agree_between_thread_counts(diff1d, keys):
    settings = ROD | keys | {"grid.points": 70001, "output.snapshots": None}
    settings |= {"output.times": "1e-9, 0.125, 0.25", "run.device": "cpu"}
    unbroken = diff1d.solve(settings | {"time.end": 0.5, "run.threads": 1})
    diff1d.solve(settings | {"time.end": 0.25, "run.threads": 3})
    diff1d.call("resume", diff1d.result, "time.end=0.5")
    same_rows(read(diff1d.result), unbroken)


@pytest.mark.unsanitized
def test_a_jump_needs_little_more_than_its_field(diff1d):
    settings = ROD | {"time.end": 1, "output.field": "false", "run.device": "cpu"}
    small, large = (
        diff1d.peak_bytes("run", diff1d.write(settings | {"grid.points": points}), "-f", "-q")[0]
        for points in (2**20, 2**20 + 2**23)
    )
    assert large - small < 2 * 8 * 2**23


CHAINS = {
    "nonlinear": {"material.diffusivity": "exp(2 * u)", "left.value": 1, "time.end": 0.01},
    "ring": {"grid.periodic": True, "material.source": "u * (1 - u) + (x < 0.3)", "time.end": 0.5},
    "sharp": {"material.diffusivity": "1 + 9 * (u > 0.5)", "initial.u": "x", "time.end": 1e-6}
    | {"right.flux": "-u^4"},
    "pulse": {"material.source": "exp(-((t - 0.5) / 0.01)^2) * x", "right.value": "sin(t)"}
    | {"time.end": 1, "time.tolerance": 1e-4},
    "fixed": {"material.diffusivity": "1 + x", "right.h": 3, "right.ambient": 1, "time.end": 1}
    | {"time.steps": 8},
    "mild": {"initial.u": "sin(9999 * x)", "left.flux": 1, "time.end": 1e-7, "time.steps": 8},
}


def chain(name, points):
    return ROD | CHAINS[name] | {"grid.points": points, "time.method": "implicit"}


@pytest.mark.parametrize(
    "name", ["nonlinear", *unsanitized(*(name for name in CHAINS if name != "nonlinear"))]
)
def test_a_long_chain_has_the_same_bits_on_any_threads(diff1d, name):
    settings = chain(name, 12288 if name == "ring" else 12400) | {"run.device": "cpu"}
    one = diff1d.solve(settings, "run.threads=1")
    env = {"OMP_WAIT_POLICY": "passive"}
    same_rows(diff1d.solve(settings, "run.threads=3", env=env), one)
    same_rows(diff1d.solve(settings, "run.threads=3", env=env | {"OMP_THREAD_LIMIT": 2}), one)


@pytest.mark.slow
@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("name", CHAINS)
def test_a_long_chain_agrees_with_the_reference(diff1d, name, device):
    settings = chain(name, 4200)
    plain = diff1d.solve(settings, "run.device=reference")
    got = diff1d.solve(settings | device)
    assert got["device"] == device["run.device"]
    # The two choose different steps, and each result may be off by a few times the tolerance.
    allowed = 1e-11 if "time.steps" in settings else 10 * settings.get("time.tolerance", 1e-6)
    for series in ("u", "uptake_left", "uptake_right"):
        close(got[series], plain[series], allowed)
    if "material.source" not in settings:
        balance = got["total"] - got["uptake_left"] - got["uptake_right"]
        close(balance, balance[0], 1e-11)


@pytest.mark.gpu
def test_a_chain_longer_than_the_gpus_threads_agrees_with_the_cpu(diff1d):
    settings = chain("fixed", 2500003) | {"output.stride": 97}
    close(
        diff1d.solve(settings, "run.device=gpu")["u"],
        diff1d.solve(settings, "run.device=cpu")["u"],
        1e-11,
    )


@pytest.mark.gpu
def test_a_chain_too_large_for_the_gpu_is_refused_with_the_sizes(diff1d):
    settings = chain("nonlinear", 10**6) | {"run.device": "gpu", "run.gpu_memory": "100MB"}
    message = diff1d.call("run", diff1d.write(settings), status=2)
    assert "100 MB of GPU memory is too little" in message and "needs" in message


@pytest.mark.parametrize("device", [CPU, GPU])
def test_a_long_chain_names_the_place_of_a_failure(diff1d, device):
    settings = chain("fixed", 20001) | {"material.diffusivity": "1 - 4 * t * (x > 0.75)"}
    message = diff1d.call("run", diff1d.write(settings | device), status=1)
    assert "material.diffusivity" in message and "x = 0.75" in message
