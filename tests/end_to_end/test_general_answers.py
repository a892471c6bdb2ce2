"""Any storage and flux, constraints, moving faces and stages: known and manufactured answers."""

import re

import numpy as np
import pytest
from harness import CPU, EXACT, GPU, ROOT, close, meets_expectations, orders, slow

CASES = {path.stem: path for path in sorted((ROOT / "tests/data/general").glob("*.ini"))}

# Its phase boundary is a thousandth of the body wide, and its place is uncertain by a part of that.
WARNED = {"binary_alloy": "the chosen grid reaches"}


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("name", [*sorted(CASES.keys() - WARNED.keys()), *slow(*WARNED)])
@pytest.mark.unsanitized
def test_a_known_case(diff1d, device, name):
    override = f"run.device={device['run.device']}"
    meets_expectations(diff1d, CASES[name], override, warning=WARNED.get(name))


@pytest.mark.parametrize("simd", ["baseline", *slow("avx2")])
@pytest.mark.parametrize("name", ["ice", "sieverts", "thermostat", "water_table", "fourth_order"])
def test_a_known_case_with_narrower_instructions(diff1d, simd, name):
    meets_expectations(diff1d, CASES[name], env={"DIFF1D_SIMD": simd})


GEOMETRIES = ["slab", "cylinder", "sphere"]


def at(formula, x):
    """The formula of the exact solution at one x."""
    formula = re.sub(r"\b[UV]\w*", lambda name: f"({EXACT[name[0]]})", formula)
    return "(" + re.sub(r"\bx\b", f"({x})", formula) + ")"


def manufactured(geometry, keys, storing="Ut", flux="-Ux", divergence="-Uxx", left="1", right="2"):
    """u is held on the left, and has its flux on the right. `storing` has what the keys add to its
    source too."""
    m = GEOMETRIES.index(geometry)
    return (
        {f"parameters.{name}": formula for name, formula in EXACT.items()}
        | {
            "parameters.supply": f"{storing} + ({divergence}) + {m} * ({flux}) / x",
            "grid.geometry": geometry,
            "grid.origin": left,
            "grid.length": f"{right} - ({left})",
            "material.conductivity": 1,
            "material.source": "supply",
            "material.v.conductivity": 0.5,
            "material.v.source": f"Vt - 0.5 * (Vxx + {m} * Vx / x)",
            "initial.u": "2 + sin(2 * x)",
            "initial.v": "1 + x^3",
            "left.value": at("U", left),
            "right.flux": "-" + at(flux, right),
            "left.v.value": at("V", left),
            "right.v.value": at("V", right),
            "time.end": 0.5,
            "time.tolerance": 1e-10,
            "output.snapshots": 1,
            "run.verify": "false",
        }
        | keys
    )


def two_layers(settings, face="1.5"):
    layers = {"layer.a.thickness": f"{face} - 1", "layer.b.thickness": f"2 - ({face})"}
    return layers | settings | {"grid.length": None}


def with_potential(geometry):
    """v is 1 in the first layer's potential, so that both sides have the potential U^2."""
    ratio = at("V", 1.5)
    keys = {"layer.a.potential": "u^2 * v", "layer.b.potential": f"u^2 * {ratio}"}
    return two_layers(manufactured(geometry, keys))


def with_front(geometry):
    """The conductivity jumps from 2 to 1, and the storage by what moves the front as it is told."""
    face, speed = "1.4 + t / 4", 0.25
    m = GEOMETRIES.index(geometry)
    jump, rate = f"-{at('Ux', face)} / {speed}", f"{at('Uxx', face)} * (0.5 - {speed}) / {speed}"
    keys = {
        "layer.a.conductivity": 2,
        "layer.a.storage": f"u + {jump}",
        "layer.a.source": f"Ut + {rate} - 2 * (Uxx + {m} * Ux / x)",
        "layer.b.front": f"{at('U', face)}, {at('U', face)}",
    }
    return two_layers(manufactured(geometry, keys), "1.4")


def with_equation(geometry):
    keys = {"left.value": "s", "state.s.initial": 2.5, "probes.p": 1.5}
    keys["state.s.equation"] = f"s^3 + u_p - {at('U', 1)}^3 - {at('U', 1.5)}"
    return manufactured(geometry, keys)


TERMS = {
    "storage": lambda g: manufactured(
        g,
        {"material.storage": "(1 + t) * exp(u) + u * v"},
        "exp(U) * (1 + (1 + t) * Ut) + Ut * V + U * Vt",
    ),
    "capacity of others": lambda g: manufactured(g, {"material.capacity": "v + t"}, "(V + t) * Ut"),
    "no capacity": lambda g: manufactured(g, {"material.capacity": 0, "initial.u": 1}, "0"),
    "flux": lambda g: manufactured(
        g,
        {"material.flux": "sin(u) + t * x"},
        flux="sin(U) + t * x - Ux",
        divergence="cos(U) * Ux + t - Uxx",
    ),
    "cross flux": lambda g: manufactured(
        g,
        {"material.flux": "-grad(u * v) / 9"},
        flux="-Ux - (Ux * V + U * Vx) / 9",
        divergence="-Uxx - (Uxx * V + 2 * Ux * Vx + U * Vxx) / 9",
    ),
    "gradient in a source": lambda g: manufactured(
        g, {"material.source": "supply + grad(u) * grad(v) / 9 - Ux * Vx / 9"}
    ),
    "series": lambda g: manufactured(
        g, {"probes.p": 1.25, "material.source": f"supply + 3 * (u_p - {at('U', 1.25)})"}
    ),
    "equation": with_equation,
    "potential": with_potential,
    "moving ends": lambda g: manufactured(
        g,
        {"right.flux": f"{at('Ux', '2 - t^2')} - 2 * t * u"},
        left="1 + sin(t) / 3",
        right="2 - t^2",
    ),
    "front": with_front,
}


def solved_on(diff1d, settings, intervals, degree=1):
    grid = {"grid.points": intervals + 1}
    if "layer.a.thickness" in settings:
        grid = {f"layer.{name}.points": intervals // 2 + 1 for name in "ab"}
    return diff1d.solve(settings | grid | {"grid.degree": degree})


def error_of(data):
    x = data["position"][-1] if "position" in data else data["x"]
    return np.abs(data["u"][-1] - 2 - np.sin(2 * x - 0.5)).max()


@pytest.mark.parametrize("geometry", [*slow("slab", "cylinder"), "sphere"])
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.unsanitized
def test_each_term_is_second_order(diff1d, term, geometry):
    errors = [error_of(solved_on(diff1d, TERMS[term](geometry), n)) for n in (40, 80, 160)]
    close(orders(errors), 2, 0.2)


@pytest.mark.parametrize("geometry", [*slow("slab", "cylinder"), "sphere"])
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.unsanitized
def test_each_term_has_the_order_of_its_elements(diff1d, term, geometry):
    errors = [error_of(solved_on(diff1d, TERMS[term](geometry), n, 4)) for n in (8, 16, 32)]
    assert np.all(orders(errors) > 4.5)


@pytest.mark.parametrize("degree", [1, *slow(4)])
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("device", ["reference", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.unsanitized
def test_each_term_is_the_same_on_each_device(diff1d, device, term, degree):
    """The exact solution's sources are left out, since they take a minute to compile."""
    settings = TERMS[term]("sphere") | {"time.tolerance": 1e-7, "time.end": 0.1}
    settings |= {"parameters.supply": 1, "material.v.source": 1}
    settings |= {"parameters.Ux": 1, "parameters.Ut": 1, "parameters.Uxx": 1, "parameters.Vx": 1}
    on_cpu, other = (
        solved_on(diff1d, settings | {"run.device": name}, 16, degree) for name in ("cpu", device)
    )
    for name in ("u", "v", "total", "mean", "uptake_left", "inflow_right"):
        close(other[name][1:], on_cpu[name][1:], 2e-5 * np.abs(on_cpu[name]).max())


@pytest.mark.parametrize("points", [101, *slow(201)])
@pytest.mark.unsanitized
def test_water_ponds_on_a_soil_whose_conductivity_is_steep_at_saturation(diff1d, points):
    """By the end the loam is saturated, and gravity and the pond drive the flow."""
    data = diff1d.solve(
        (ROOT / "configs/infiltration.ini").read_text(),
        *("parameters.n=1.56", "left.value=2", "right.value=0", "time.end=3e4"),
        *(f"grid.points={points}", "run.verify=false"),
    )
    close(data["inflow_left"][-1], 0.00922 * 1.02, 1e-8)
    close(
        data["total"] - data["uptake_left"] - data["uptake_right"],
        data["total"][0] - data["uptake_left"][0] - data["uptake_right"][0],
        1e-10,
    )


def test_stages_switch_when_their_conditions_hold(diff1d):
    """The mean rises at a rate of 1 and falls at 2, so every time is known."""
    data = diff1d.solve(
        {"grid.length": 1, "material.diffusivity": 1, "left.flux": "fill - 2 * drain"}
        | {"stages.fill": "mean > 1 + cycle", "stages.rest": "stage_time >= 0.25"}
        | {"stages.drain": "mean < 0", "time.end": 100, "time.cycles": 3, "output.interval": 0.3}
    )
    starts = np.array([0, 1.75, 5])
    close(data["fill_end"], starts + np.array([1, 2, 3]), 1e-7)
    close(data["rest_end"], data["fill_end"] + 0.25, 1e-12)
    close(data["drain_end"], [1.75, 5, 9.75], 1e-7)
    time = data["time"]
    close(time[-1], 9.75, 1e-7)
    close(data["fill"] + data["rest"] + data["drain"], 1, 0)
    close(data["cycle"][:-1], np.searchsorted(data["drain_end"], time[:-1]), 0)
    close(data["stage_time"][[1, 4, 5]], [0.3, 0.2, 0.25], 1e-7)


def test_a_stage_whose_condition_holds_already_is_skipped(diff1d):
    data = diff1d.solve(
        {"grid.length": 1, "material.diffusivity": 1, "left.flux": "fill"}
        | {"stages.wait": "mean > -1", "stages.fill": "stage_time >= 1", "time.end": 2.5}
    )
    close(data["wait_end"][:3], [0, 1, 2], 1e-9)
    assert np.isnan(data["fill_end"][2:]).all() and data["fill_end"].shape == (1000,)
    close(data["mean"], data["time"], 1e-9)


def test_a_probe_stays_while_the_body_moves(diff1d):
    data = diff1d.solve(
        {"grid.length": "1 - t / 2", "material.diffusivity": 1, "initial.u": "x"}
        | {"left.value": 0, "right.value": "1 - t / 2", "time.end": 1, "output.interval": 0.25}
        | {"probes.inside": 0.3, "probes.passed": 0.8}
    )
    close(data["u"], data["position"], 2e-6)
    close(data["position"][0], data["x"], 1e-9)
    close(data["u_inside"], 0.3, 2e-6)
    close(data["flux_inside"], -1, 2e-5)
    close(data["u_passed"][:2], 0.8, 2e-6)
    assert np.isnan(data["u_passed"][2:]).all()
