"""Seeded problems: what moving faces conserve, and that old keys and new ones give one answer."""

import numpy as np
import pytest
from harness import close, slow

SEEDS = [*range(6), *slow(*range(6, 40))]
GEOMETRIES = ["slab", "cylinder", "sphere"]


def grid_of(random, layers=()):
    """A chosen grid, or a given one of either degree."""
    degree = random.choice([0, 1, 4])
    grid = {"grid.geometry": random.choice(GEOMETRIES), "grid.origin": random.choice([0, 0.5])}
    if degree > 0:
        grid |= {f"{name}.points": 25 for name in layers or ["grid"]} | {"grid.degree": degree}
    return grid


def balances(data):
    unexplained = data["total"] - data["uptake_left"] - data["uptake_right"]
    close(unexplained, unexplained[0], 2e-12 * np.abs(data["total"]).max())


@pytest.mark.parametrize("seed", SEEDS)
def test_moving_ends_conserve(diff1d, seed):
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(0.1, 0.6, 3)
    settings = grid_of(random) | {
        "grid.length": random.choice([f"1 + {a} * sin(5 * t)", f"1 - {a} * t", "1 + s"]),
        "state.s.rate": f"{b} * (mean - 1)",
        "material.conductivity": f"{b} * (1 + u^2)",
        "material.storage": random.choice(["u", f"u + {c} * u^3", f"(1 + {c} * t) * u + x"]),
        "initial.u": f"1 + {c} * cos(3 * x)",
        "right." + random.choice(["value", "flux"]): f"1 + {a} * t",
        "time.end": 1,
        "run.verify": "false",
    }
    if settings["grid.origin"] > 0:
        settings["grid.origin"] = f"0.5 - {c} * t / 2"
    data = diff1d.solve(settings)
    balances(data)
    assert np.ptp(data["position"][:, -1]) > 1e-4


@pytest.mark.parametrize("seed", SEEDS)
def test_fronts_conserve(diff1d, seed):
    random = np.random.default_rng(100 + seed)
    thin = 10 ** random.uniform(-6, -1)
    rich, middle, poor = random.uniform(0.2, 1, 3)
    settings = grid_of(random, ["layer.rich", "layer.middle", "layer.poor"]) | {
        "layer.rich.thickness": 0.6,
        "layer.rich.diffusivity": rich / 10,
        "layer.rich.initial": 1,
        "layer.middle.thickness": thin,
        "layer.middle.diffusivity": middle,
        "layer.middle.initial": 0.5,
        "layer.middle.front": "0.98, 0.6",
        "layer.poor.thickness": 1,
        "layer.poor.diffusivity": f"{poor} / 10 * (1 + u)",
        "layer.poor.front": "0.4, 0.02",
        "right.flux": f"{poor} * t",
        "time.end": 0.02,
        "run.verify": "false",
    }
    data = diff1d.solve(settings)
    balances(data)
    assert data["poor_front"][-1] - data["middle_front"][-1] > 1.01 * thin


@pytest.mark.parametrize("degree", [1, 4])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_a_moving_mesh_adds_nothing_of_its_own(diff1d, geometry, degree):
    """u rises evenly by its source. Cells must grow by just what their faces sweep."""
    data = diff1d.solve(
        {"grid.geometry": geometry, "grid.origin": "0.2 + sin(3 * t) / 9", "grid.points": 9}
        | {"grid.length": "1 - t / 2", "grid.degree": degree, "material.diffusivity": 0.1}
        | {"material.source": 1, "initial.u": 300, "left.value": "300 + t"}
        | {"right.outflow": "true", "time.end": 1, "time.tolerance": 1e-8, "run.verify": "false"}
    )
    close(data["u"], 300 + data["time"][:, None], 1e-6)


LAYERS = {"grid.length": None, "grid.points": None, "layer.a.thickness": 0.5}
LAYERS |= {"layer.b.thickness": 0.5, "layer.a.points": 25, "layer.b.points": 25}


def equivalents(k):
    """Old keys, and the same problem in new ones. A vanishing term of t keeps a new key from being
    turned into the old one."""
    return {
        "capacity": (
            {"material.capacity": f"1 + {k} * x"},
            {"material.storage": f"(1 + {k} * x) * u"},
        ),
        "enthalpy": (
            {"material.capacity": f"1 + {k} * u^2"},
            {"material.storage": f"u + {k} * u^3 / 3"},
        ),
        "latent heat": (
            {"material.latent_heat": k, "material.melting": "1.2, 1.4"},
            {"material.storage": f"u + {k} * min(max((u - 1.2) / 0.2, 0), 1)"},
        ),
        "conductivity": (
            {"material.conductivity": f"{k} * exp(u)"},
            {"material.conductivity": None, "material.flux": f"-{k} * grad(exp(u))"},
        ),
        "velocity": ({"material.velocity": k}, {"material.flux": f"{k} * u"}),
        "velocity of u": ({"material.velocity": f"{k} * u"}, {"material.flux": f"{k} * u^2"}),
        "partition": (
            LAYERS | {"layer.b.partition": 1 + k},
            LAYERS | {"layer.b.potential": f"u / (1 + {k})"},
        ),
        "resistance": (
            LAYERS | {"layer.b.partition": 1 + k, "layer.b.resistance": k},
            LAYERS | {"layer.b.partition": f"1 + {k} + 1e-30 * t", "layer.b.resistance": k},
        ),
        "an end's partition": (
            {"right.value": f"2 / (1 + {k})"},
            {"right.value": 2, "right.partition": 1 + k},
        ),
        "a rate": (
            {"state.s.rate": "area * inflow_right", "material.source": f"-{k} * s"},
            {"material.source": f"-{k} * uptake_right"},
        ),
        "an equation": (
            {"right.value": None, "right.h": 1 / k, "right.ambient": 2},
            {"right.value": None, "right.flux": "q", "probes.p": "length"}
            | {"state.q.equation": f"u_p + {k} * q - 2"},
        ),
        "an end that stays": ({}, {"grid.length": "1 + 1e-30 * t"}),
        "stages": (
            {"right.value": "1 + (mod(t, 0.14) < 0.07)"},
            {"right.value": "1 + on", "stages.on": "stage_time >= 0.07"}
            | {"stages.off": "stage_time >= 0.07"},
        ),
    }


@pytest.mark.parametrize("seed", [0, *slow(1, 2, 3, 4, 5)])
@pytest.mark.parametrize("name", equivalents(1))
def test_old_keys_and_new_ones_give_one_answer(diff1d, name, seed):
    random = np.random.default_rng([seed, *name.encode()])
    origin, m = random.choice([0, 0.5]), random.choice(3)
    settings = {
        "parameters.length": 1 + origin,
        "parameters.area": [1, "2 * pi * length", "4 * pi * length^2"][m],
        "grid.geometry": GEOMETRIES[m],
        "grid.origin": origin,
        "grid.length": 1,
        "grid.points": 49,
        "grid.degree": 1 if name == "latent heat" else random.choice([1, 4]),
        "material.conductivity": random.uniform(0.5, 2),
        "initial.u": "1 + (x - length)^2 / 9",
        "right.value": "1 + t * 5",
        "time.end": 0.2,
        "time.tolerance": 1e-8,
        "output.snapshots": 4,
        "run.verify": "false",
    }
    old, new = (diff1d.solve(settings | keys) for keys in equivalents(random.uniform(0.3, 2))[name])
    close(new["u"], old["u"], 2e-6)
    for series in ("total", "uptake_right"):
        close(new[series], old[series], 2e-6 * np.abs(old["total"]).max())
