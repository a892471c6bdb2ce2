"""What every coupled problem must obey, tried on seeded random ones."""

import numpy as np
import pytest
from harness import CPU, GPU, close, slow

FIELDS = {"u": "", "v": ".v", "w": ".w"}  # Each with what it adds to a section's name.
QUICK_SEEDS = (0, 1, 3)  # Seed 2 takes longer than these together.
SEEDS = [
    *(
        pytest.param(
            {"run.device": "cpu"},
            seed,
            id=f"cpu-{seed}",
            marks=[pytest.mark.slow] * (seed not in QUICK_SEEDS),
        )
        for seed in range(24)
    ),
    *(
        pytest.param({"run.device": "gpu"}, seed, id=f"gpu-{seed}", marks=pytest.mark.gpu)
        for seed in range(4)
    ),
]


def series(field, name):
    return name if field == "u" else f"{field}_{name}"


def random_problem(seed, mirrored=False, slab=False):
    """Two mobile fields and a trap in layers, which trade with each other and with a bath.

    Mirrored, it is the same problem with x running the other way.
    """
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def number(low, high):
        return round(float(np.exp(random.uniform(np.log(low), np.log(high)))), 4)

    shape = pick("slab", "ring", *(["slab"] if slab else ["cylinder", "sphere"]))
    sign, x = (-1, "(3 - x)") if mirrored else (1, "x")
    left, right = ("left", "right")[::sign]
    settings = {
        "grid.geometry": "slab" if shape == "ring" else shape,
        "grid.periodic": str(shape == "ring").lower(),
        "grid.origin": 1,
        "parameters.trapping": f"{number(1, 1e6)} * (u * (2 - w) - {number(0.1, 3)} * w)",
        "parameters.reaction": f"{number(0.1, 100)} * (u^2 - v)",
        "material.source": "-trapping - reaction",
        "material.v.source": "reaction",
        "material.w.source": "trapping",
        "initial.u": f"1 + sin({number(2, 9)} * {x}) / 2",
        "initial.v": f"{x} / 2",
        "initial.w": pick(0, 1),
        "time.end": 0.3,
        "time.tolerance": 1e-5,
        "output.snapshots": 3,
    }
    count = pick(1, 2, 3)
    names = "abc"[:count]
    settings |= {f"layer.{name}.thickness": f"1 / {count}" for name in names[::sign]}
    for index, name in enumerate(names):
        settings[f"layer.{name}.points"] = pick(4, 9, 16, 23)
        settings[f"layer.{name}.grading"] = f"{pick(1, 0.5, 3)}^{sign}"
        for field, suffix in list(FIELDS.items())[:2]:
            section = f"layer.{name}{suffix}"
            law = pick("1", x, f"exp({field})", "(1 + w)", "(1 + grad(v)^2 / 99)", "(1 + t)")
            settings[f"{section}.conductivity"] = f"{number(0.01, 1)} * {law}"
            settings[f"{section}.capacity"] = pick(1, x, f"1 + {field}^2")
            if pick(True, False, False):
                settings[f"{section}.latent_heat"] = number(0.1, 3)
                settings[f"{section}.melting"] = "0.9, 0.95"
            velocity = pick(0, 0, sign * number(0.1, 2), f"{-sign} * u / 3", "-grad(w) / 99")
            settings[f"{section}.velocity"] = velocity or None
            settings[f"{section}.partition"] = pick(1, 1, number(0.5, 2)) if count > 1 else None
            resistance = pick(None, number(0.1, 10))
            if index > 0 or shape == "ring":
                owner = names[index - 1] if mirrored else name
                settings[f"layer.{owner}{suffix}.resistance"] = resistance
    if shape == "ring":
        return settings | {"state.bath.initial": 1, "state.bath.rate": 0}
    area = {"slab": 1, "cylinder": "4 * pi", "sphere": "16 * pi"}[shape]
    settings |= pick(
        {f"{right}.value": "bath"},
        {f"{right}.h": number(0.1, 100), f"{right}.ambient": "bath"},
        {f"{right}.flux": "bath^2 - u * v"},
        {f"{right}.value": "bath", f"{right}.held": "abs(t - 0.15) < 0.07"},
    )
    settings |= pick({}, {f"{left}.v.value": "1 + t"}, {f"{left}.v.flux": "u - v"})
    return settings | {"state.bath.initial": 2, "state.bath.rate": f"-{area} * inflow_{right}"}


@pytest.mark.parametrize("device, seed", SEEDS)
def test_fields_and_states_conserve_their_sum(diff1d, device, seed):
    steps = {"time.steps": 6, "time.tolerance": None} if seed % 3 == 2 else {}
    data = diff1d.solve(random_problem(seed) | steps | device)
    body = sum(data[series(field, "total")] for field in FIELDS) - data["v_uptake_left"]
    close(body - data["uptake_right"], body[0] - data["uptake_right"][0], 2e-13 * body[0])
    close(
        data["bath"] + data["uptake_right"], 1 if "periodic = true" in data["config"] else 2, 1e-12
    )
    assert abs(data["w_total"][-1] - data["w_total"][0]) > 1e-3


@pytest.mark.parametrize("seed", [100, 101, 102, *slow(*range(103, 116))])
@pytest.mark.unsanitized
def test_a_mirrored_problem_has_the_mirrored_answer(diff1d, seed):
    data, image = (diff1d.solve(random_problem(seed, flip, slab=True)) for flip in (False, True))
    if "periodic = true" not in data["config"]:
        for field in FIELDS:
            close(image[field][:, ::-1][1:], data[field][1:], 2e-4)
    for name in ("bath", "total", "max", "v_total", "v_min", "w_mean"):
        close(image[name], data[name], 2e-4)
    close(image["uptake_left"], data["uptake_right"], 2e-4)


@pytest.mark.parametrize("seed", range(12))
def test_a_field_with_no_coupling_equals_its_own_run(diff1d, seed):
    """The field's own run takes the solver for one field, which shares little with this one."""
    random = np.random.default_rng(seed)
    own = {
        "grid.geometry": random.choice(["slab", "cylinder", "sphere"]),
        "layer.a.thickness": 1,
        "layer.a.points": random.integers(3, 40),
        "layer.a.grading": random.choice([1, 4]),
        "layer.a.conductivity": random.choice(["1", "1 + x", "exp(u)", "1 + 9 * (u > 0.5)"]),
        "layer.a.capacity": random.choice(["1", "2 + x"]),
        "layer.a.source": random.choice(["0", "u * (1 - u)", "sin(9 * t)"]),
        "layer.b.thickness": 0.5,
        "layer.b.points": random.integers(3, 40),
        "layer.b.diffusivity": 0.3,
        "layer.b.partition": random.choice([1, 3]),
        "layer.b.resistance": random.choice([None, 0.2]),
        "initial.u": "x / 3",
        random.choice(["right.value", "right.flux"]): "1 + t",
        "probes.p": 0.37,
        "probes.q": 1,
        "probes.r": 1.5,
        "time.end": 0.5,
        "time.method": "implicit",
        "time.tolerance": 1e-9,
        "output.snapshots": 4,
    }
    expected = diff1d.solve(own)
    other = {"material.v.diffusivity": 1e-3, "material.v.source": "1e9 * u - v"}
    data = diff1d.solve(own | other)
    close(data["x"], expected["x"], 0)
    for name, values in expected.items():
        if isinstance(values, np.ndarray):
            first = 1 if "flux" in name or "inflow" in name else 0
            close(data[name][first:], values[first:], 2e-5 * max(1, np.abs(values[first:]).max()))


@pytest.mark.parametrize("device, seed", SEEDS[:6] + SEEDS[-4:])
@pytest.mark.unsanitized
def test_members_equal_their_own_runs(diff1d, device, seed):
    settings = random_problem(200 + seed) | {"probes.p": 1.3, "time.tolerance": 1e-7}
    settings |= {
        "material.w.source": "k * trapping",
        "initial.v": "k",
        "state.bath.initial": "1 + k",
    }
    values = [0.5, 1, 2]
    data = diff1d.solve(settings | {"sweep.k": "0.5, 1, 2"} | device)
    for member, value in enumerate(values):
        own = diff1d.solve(settings | {"parameters.k": value, "run.device": "cpu"})
        for name in (*FIELDS, "bath", "v_total", "w_p", "uptake_right"):
            close(data[name][:, member], own[name], 1e-5 * max(1, np.abs(own[name]).max()))


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("width", [1, 1e-6])
def test_one_step_may_cross_the_whole_melting_range(diff1d, device, width):
    data = diff1d.solve(
        {"grid.length": 1, "grid.points": 21, "material.conductivity": 1, "initial.u": -5}
        | {"material.capacity": 2, "material.latent_heat": 100, "material.melting": f"0, {width}"}
        | {"left.flux": 0.2, "time.end": 1000, "time.steps": 1}
        | device
    )
    enthalpy = 2 * data["u"] + 100 * np.clip(data["u"] / width, 0, 1)
    close(data["total"], [-10, 190], 1e-12)
    close((enthalpy[:, 1:] + enthalpy[:, :-1]).sum(axis=1) / 40, data["total"], 1e-10)
    assert data["min"][-1] > width


def test_the_total_stays_the_integral_of_the_capacity(diff1d):
    data = diff1d.solve(
        {"grid.length": 1, "grid.points": 41, "material.conductivity": 1, "time.end": 20}
        | {"material.capacity": "1 + 20 / (1 + (10 * u - 5)^2)", "left.value": "sin(t)^2"}
    )
    enthalpy = data["u"] + 2 * (np.arctan(10 * data["u"] - 5) + np.arctan(5))
    close((enthalpy[:, 1:] + enthalpy[:, :-1]).sum(axis=1) / 80, data["total"], 1e-9)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_units_of_a_field_do_not_matter(diff1d, scale):
    def solve(unit):
        return diff1d.solve(
            {"grid.length": 1, "grid.points": 31, "material.diffusivity": 1, "time.end": 1}
            | {"parameters.r": f"80 * u * (5 - w / {unit}) - 2 * w / {unit}"}
            | {"material.source": "-r", "material.w.source": f"{unit} * r"}
            | {"state.s.initial": f"1 / {unit}", "state.s.rate": f"-inflow_left / {unit} / 9"}
            | {"left.value": f"s * {unit}"}
        )

    expected, data = solve(1), solve(scale)
    close(data["u"], expected["u"], 1e-6)
    close(data["w"] / scale, expected["w"], 1e-5)
    close(data["s"] * scale, expected["s"], 1e-6)
