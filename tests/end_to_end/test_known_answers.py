"""Problems from the literature, with their closed forms. `pytest -s` prints the errors."""

from math import erf, erfc

import numpy as np
import pytest
from harness import close

N = np.arange(1, 20001)
CASES = {}


def case(function):
    """A case returns its settings, and for each series (exact value at the end, tolerance)."""
    CASES[function.__name__] = function
    return function


def rod(length, points, **keys):
    settings = {name.replace("_", ".", 1): value for name, value in keys.items()}
    return {"grid.length": length, "grid.points": points} | settings


def layer(name, **keys):
    return {f"layer.{name}.{key}": value for key, value in keys.items()}


def invert_laplace(transform, t, terms=24):
    """By Talbot's contour."""
    angles = np.arange(1, terms) * np.pi / terms
    radius, cot = 0.4 * terms / t, 1 / np.tan(angles)
    s = radius * angles * (cot + 1j)
    tilt = 1 + 1j * (angles + (angles * cot - 1) * cot)
    return (
        radius
        / terms
        * (
            0.5 * np.exp(radius * t) * transform(radius + 0j)
            + np.sum(np.exp(s * t) * transform(s) * tilt)
        ).real
    )


@case
def half_space():
    settings = rod(
        200, 2001, material_diffusivity=1, left_value=1, time_end=25, probes_near=0.5, probes_far=10
    )
    return settings, {
        "u_far": (erfc(1), 1e-4),
        "flux_near": (np.exp(-0.0025) / np.sqrt(25 * np.pi), 1e-4),
        "inflow_left": (1 / np.sqrt(25 * np.pi), 1e-4),
        "uptake_left": (10 / np.sqrt(np.pi), 1e-3),
    }


@case
def carburising():
    settings = rod(
        5e-3,
        501,
        material_diffusivity=1.6e-11,
        initial_u=0.25,
        left_value=1.2,
        time_end=25200,
        probes_depth=5e-4,
    )
    return settings, {"u_depth": (1.2 - 0.95 * erf(5e-4 / (2 * np.sqrt(1.6e-11 * 25200))), 1e-4)}


@case
def flux_rod():
    k = (N - 0.5) * np.pi
    settings = rod(
        1,
        201,
        material_diffusivity=1,
        initial_u=25,
        left_flux=-1,
        right_value=25,
        time_end=0.2,
        probes_face=0,
    )
    return settings, {
        "u_face": (24 + np.sum(2 * np.exp(-0.2 * k**2) / k**2), 1e-3),
        "uptake_left": (-0.2, 1e-9),
    }


@case
def cooling_sphere():
    k = (N - 0.5) * np.pi  # The roots of 1 - k cot k = Bi, at Bi = 1.
    decay = np.exp(-0.5 * k**2)
    settings = rod(
        1,
        201,
        grid_geometry="sphere",
        material_diffusivity=1,
        initial_u=1,
        right_h=1,
        right_ambient=0,
        time_end=0.5,
        probes_centre=0,
        probes_surface=1,
    )
    return settings, {
        "u_centre": (np.sum(2 * np.sin(k) / k * decay), 1e-4),
        "u_surface": (np.sum(2 / k**2 * decay), 1e-4),
        "mean": (np.sum(6 / k**4 * decay), 1e-4),
    }


@case
def periodic():
    def theta(x, t):
        return 1 + 2 * np.sum(np.exp(-np.pi * N**2 * t) * np.cos(2 * np.pi * N * (x - 0.2)))

    images = " + ".join(f"exp(-pi * (x - 0.2 + {turn})^2 / 0.05)" for turn in (-2, -1, 0, 1))
    settings = rod(
        1,
        400,
        grid_periodic="true",
        material_diffusivity="1 / (4 * pi)",
        initial_u=f"({images}) / sqrt(0.05)",
        time_start=0.05,
        time_end=0.3,
        probes_peak=0.2,
        probes_seam=0.9999,
    )
    return settings, {"u_peak": (theta(0.2, 0.3), 3e-4), "u_seam": (theta(0.9999, 0.3), 3e-4)}


@case
def contact_resistance():
    flux = 200 / (0.99 / 40 + 1 / 80)
    settings = (
        layer("a", thickness=0.495)
        | layer("b", thickness=0.495, resistance="1 / 80")
        | {
            "grid.dx": 0.0495,
            "material.conductivity": 40,
            "left.value": 100,
            "right.value": 300,
            "time.end": 1,
            "probes.interface": 0.495,
        }
    )
    return settings, {"u_interface": (100 + flux * 0.495 / 40, 1e-3), "inflow_right": (flux, 0.1)}


@case
def partition():
    settings = (
        layer("a", thickness=82.5e-6, partition=10, initial=1e5)
        | layer("b", thickness=167.5e-6)
        | {"grid.dx": 0.5e-6, "material.diffusivity": 1.5374e-8, "time.end": 100}
    )
    return settings, {"min": (8.25 / (825e-6 + 167.5e-6), 0.1), "total": (8.25, 1e-9)}


@case
def two_layers():
    def transform(s):
        a, b = np.sqrt(s / 1.274e-7), np.sqrt(s / 2.622e-11)
        interface = (
            50.7079
            / s
            / (
                np.cosh(a * 33e-6)
                + 2.622e-11 * b / (1.274e-7 * a) * np.sinh(a * 33e-6) / np.tanh(b * 66e-6)
            )
        )
        return interface * np.sinh(b * 50.25e-6) / np.sinh(b * 66e-6)

    settings = (
        layer("a", thickness=33e-6, points=34, diffusivity=1.274e-7)
        | layer("b", thickness=66e-6, points=265, diffusivity=2.622e-11)
        | {"left.value": 50.7079, "right.value": 0, "time.end": 5, "probes.inside": 48.75e-6}
    )
    return settings, {"u_inside": (invert_laplace(transform, 5), 0.01)}


@case
def radiating_face():
    emission = 0.98 * 5.670374419e-8
    roots = np.roots([emission, 0, 0, 555.63, -555630 - emission * 300**4])
    settings = rod(
        0.1,
        21,
        material_conductivity=55.563,
        material_capacity=3.6e6,
        initial_u=300,
        left_value=1000,
        right_flux=f"{emission} * (300^4 - u^4)",
        time_end=20000,
    )
    return settings, {"min": (roots[np.isreal(roots)].real.max(), 0.01)}


@case
def sinusoidal_face():
    rates, omega = 35 / (7200 * 440.5) * (N * np.pi / 0.1) ** 2, np.pi / 40
    lag = (
        omega
        * (rates * (np.cos(32 * omega) - np.exp(-32 * rates)) + omega * np.sin(32 * omega))
        / (rates**2 + omega**2)
    )
    exact = 100 * (
        0.8 * np.sin(32 * omega)
        + np.sum(2 * (-1) ** N / (N * np.pi) * np.sin(0.8 * N * np.pi) * lag)
    )
    settings = rod(
        0.1,
        401,
        material_conductivity=35,
        material_capacity="7200 * 440.5",
        left_value=0,
        right_value="100 * sin(pi * t / 40)",
        time_end=32,
        probes_p=0.08,
    )
    return settings, {"u_p": (exact, 0.01)}


@case
def closure():
    # What was made at time s has since diffused for the integral of D; a sphere keeps this much.
    s = (np.arange(2000) + 0.5) / 2000
    k = N[:2000, None] * np.pi
    kept = np.sum(6 / k**2 * np.exp(-(k**2) * 100 * (np.exp(-8 * (1 - s**2)) - np.exp(-8))), axis=0)
    settings = rod(
        1,
        301,
        grid_geometry="sphere",
        grid_grading=0.2,
        material_diffusivity="100 * exp(-t)",
        material_source=1,
        right_value=0,
        time_end=8,
    )
    return settings, {"mean": (np.mean(kept * 16 * s), 3e-4)}


@case
def porous_front():
    settings = rod(
        10,
        501,
        material_diffusivity="2 * u",
        initial_u="max(0, 1 - x^2 / 12)",
        time_start=1,
        time_end=8,
        probes_flank=5,
    )
    return settings, {"max": (0.5, 3e-4), "u_flank": (0.5 * (1 - 25 / 48), 3e-4)}


@case
def travelling_wave():
    settings = rod(
        100,
        2001,
        grid_origin=-40,
        material_diffusivity=1,
        material_source="u * (1 - u)",
        initial_u="(1 + exp(x / sqrt(6)))^-2",
        time_end=5,
        probes_p=10,
    )
    return settings, {"u_p": ((1 + np.exp(10 / np.sqrt(6) - 25 / 6)) ** -2, 1e-3)}


WALL = [(0.1, 0.77, 1.36e6), (0.1, 0.04, 3.09e4), (0.1, 1.13, 2e6), (0.015, 0.5, 1.3e6)]


@case
def wall():
    # Air that swings daily, from a table. The periodic answer comes from transfer matrices.
    s = 2j * np.pi / 86400
    transfer = np.array([[1, 1 / 25], [0, 1]], complex)
    settings = {
        "table.air.file": "air.csv",
        "table.air.beyond": "repeat",
        "grid.dx": 0.0025,
        "left.h": 25,
        "left.ambient": "air(t / 60)",
        "right.h": 7.7,
        "right.ambient": 0,
        "time.end": 31 * 86400,
        "time.tolerance": 1e-5,
    }
    for index, (thickness, k, capacity) in enumerate(WALL):
        settings |= layer(f"l{index}", thickness=thickness, conductivity=k, capacity=capacity)
        q = np.sqrt(s * capacity / k)
        cosh, sinh = np.cosh(q * thickness), np.sinh(q * thickness)
        transfer = transfer @ [[cosh, sinh / (k * q)], [k * q * sinh, cosh]]
    return settings, {
        "inflow_right": (-(10 / (transfer @ [[1, 1 / 7.7], [0, 1]])[0, 1]).real, 2e-3)
    }


ON_THE_GPU = [
    "half_space",
    "cooling_sphere",
    "periodic",
    "contact_resistance",
    "two_layers",
    "porous_front",
    "sinusoidal_face",
    "radiating_face",
]
BY_EXPLICIT_STEPS = [name for name in CASES if name not in ("partition", "two_layers", "closure")]


@pytest.mark.parametrize(
    "name, override",
    [
        *((name, "time.method=auto") for name in CASES),
        *(
            (name, "time.method=implicit")
            for name in ("half_space", "periodic", "partition", "two_layers")
        ),
        *((name, "time.method=explicit") for name in BY_EXPLICIT_STEPS),
        *(pytest.param(name, "run.device=gpu", marks=pytest.mark.gpu) for name in ON_THE_GPU),
    ],
)
def test_known_answer(diff1d, name, override):
    minutes = np.arange(0, 1441, 20)
    np.savetxt(
        diff1d.folder / "air.csv", np.c_[minutes, 10 * np.cos(minutes * np.pi / 720)], delimiter=","
    )
    settings, answers = CASES[name]()
    data = diff1d.solve(settings, override)
    for series, (exact, tolerance) in answers.items():
        error = abs(data[series][-1] - exact)
        print(f"\n{name}, {data['method']}: {series} = {exact:.6g}, error {error:.1e}", end="")
        close(data[series][-1], exact, tolerance)
