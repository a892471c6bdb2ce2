"""Seeded random problems, many of them rough or under-resolved, and their true errors."""

import math
import random

import numpy as np

FINER = 48  # The truth has so many intervals for each of the run's.


def between(draw, low, high):
    """Evenly in the logarithm."""
    return float(f"{math.exp(draw.uniform(math.log(low), math.log(high))):.3g}")


def shape_in_x(draw, dx):
    """A formula between 0 and 1. Its features may be a sixth of an interval wide."""
    place, width = round(draw.uniform(0.05, 0.95), 4), between(draw, dx / 6, 0.3)
    return draw.choice(
        [
            f"(0.5 + 0.5 * cos({draw.randint(1, 4)} * pi * x))",
            f"(0.5 + 0.5 * cos({draw.randint(1, 4)} * pi * x))",
            "x^2",
            f"exp(-((x - {place}) / {width})^2)",
            f"(0.5 + 0.5 * tanh((x - {place}) / {width}))",
            f"if(x < {place}, 1, 0)",
            f"if(abs(x - {place}) < {width}, 1, 0)",
        ]
    )


def shape_in_t(draw):
    place, width = round(draw.uniform(0.05, 0.8), 4), between(draw, 2e-4, 0.3)
    return draw.choice(
        [
            "1",
            "t",
            f"(1 - exp(-t / {between(draw, 0.01, 1)}))",
            f"sin({between(draw, 2, 40)} * t)",
            f"exp(-((t - {place}) / {width})^2)",
            f"if(abs(t - {place}) < {width}, 1, 0)",
        ]
    )


def end_condition(draw, side, diffusivity):
    size = round(draw.uniform(0.3, 1), 2)
    return draw.choice(
        [
            {},
            {f"{side}.value": 0},
            {f"{side}.value": f"{size} * {shape_in_t(draw)}"},
            {f"{side}.flux": f"{size * math.sqrt(diffusivity):.3g} * {shape_in_t(draw)}"},
            {f"{side}.h": between(draw, 0.01, 10), f"{side}.ambient": size},
        ]
    )


def steps(draw, dx, diffusivity, may_be_explicit):
    explicit = max(50, math.ceil(between(draw, 90, 300) * diffusivity / dx**2))
    return draw.choice(
        [
            {},
            {},
            {"time.method": "implicit", "time.tolerance": between(draw, 1e-7, 1e-2)},
            {"time.method": "implicit", "time.steps": round(between(draw, 10, 2000))},
            {"time.steps": explicit} if may_be_explicit and explicit < 1e6 else {},
        ]
    )


def random_problem(seed):
    draw = random.Random(seed)
    intervals = draw.choice([10, 20, 40, 50, 100, 100, 200, 200, 400])
    dx, diffusivity = 1 / intervals, between(draw, 1e-3, 1)
    law = draw.choice(
        ["1", "1", "(1 + x)", "(1 + u^2)", "exp(u / 2)", f"(1.02 - {shape_in_x(draw, dx)})"]
    )
    settings = {
        "grid.length": 1,
        "grid.points": intervals + 1,
        "grid.geometry": draw.choice(["slab", "slab", "slab", "cylinder", "sphere"]),
        "material.diffusivity": f"{diffusivity} * {law}",
        "material.source": draw.choice(
            [None, None, None, shape_in_x(draw, dx), f"-{between(draw, 0.1, 30)} * u"]
            + [f"{between(draw, 0.5, 10)} * u * (1 - u^2)"]
        ),
        "initial.u": draw.choice(["0", shape_in_x(draw, dx), shape_in_x(draw, dx)]),
        "time.end": 1,
        "output.snapshots": draw.choice([1, 5, 10, 10, 20]),
        "probes.p": round(draw.uniform(0.1, 0.9), 3) if draw.random() < 0.4 else None,
    }
    if settings["grid.geometry"] == "slab":
        settings |= end_condition(draw, "left", diffusivity)
    settings |= end_condition(draw, "right", diffusivity)
    if draw.random() < 0.15:
        settings |= {"material.source": "-3 * u + v", "material.v.source": "3 * u - v"}
        settings |= {"material.v.diffusivity": f"{diffusivity} / 5"}
    return settings | steps(draw, dx, diffusivity, "material.v.source" not in settings)


def truth_of(settings, times):
    """The same problem, solved far more accurately."""
    return settings | {
        "grid.points": FINER * (settings["grid.points"] - 1) + 1,
        "initial.average": "true",
        "time.steps": None,
        "time.dt": None,
        "time.method": None,
        "time.tolerance": 1e-7,
        "output.snapshots": None,
        "output.times": ", ".join(map(repr, times[1:].tolist())),
        "output.stride": FINER,
        "run.verify": "false",
    }


def true_errors(run, truth):
    """Of each field and series, over its range. A series does not count if its range is under a
    hundredth of the largest of its kind, nor does a total or a mean that is all but conserved."""
    kinds = {}
    for name, values in truth.items():
        if isinstance(values, np.ndarray) and name not in ("x", "time"):
            field = "v" if name == "v" or name.startswith("v_") else "u"
            is_flux = "flow" in name or "flux" in name
            is_amount = "uptake" in name or "total" in name
            values = values[1:] if is_flux else values
            size = max(np.ptp(values), is_flux * np.abs(values).max() / min(10, len(values)))
            kinds.setdefault((field, is_flux, is_amount), {})[name] = size
    errors = {"u": 0}
    for (field, is_flux, is_amount), sizes in kinds.items():
        span = np.ptp(truth[field])
        least = max(0.01 * max(sizes.values()), 1e-4 * span if is_flux or is_amount else 1e-9)
        for name, size in sizes.items():
            is_conserved = (
                name.endswith(("total", "mean")) and size < 3e-3 * np.abs(truth[name]).max()
            )
            if size > least and span > 1e-9 and not is_conserved:
                errors[name] = np.abs(run[name] - truth[name])[1:].max() / size
    return errors


def moving_feature(draw):
    place, speed = round(draw.uniform(0.2, 0.5), 3), round(draw.uniform(0.05, 0.4), 3)
    width = between(draw, 4e-3, 0.1)
    where = draw.choice([f"({place} + {speed} * t)", f"({place} + s)"])
    state = {"state.s.rate": f"{speed} * (1 - s)"} if "s" in where else {}
    return state | draw.choice(
        [
            {"material.source": f"exp(-((x - {where}) / {width})^2) / {width}"},
            {"parameters.law": f"1 - 0.95 * exp(-((x - {where}) / {width})^2)"},
            {"material.source": f"(abs(x - {where}) < {width}) / {width}"},
        ]
    )


def coupled_fields(draw):
    rate = f"{between(draw, 1, 300)} * (u * (1 - v) - {between(draw, 0.01, 1)} * v)"
    mobility = draw.choice([None, f"D * {between(draw, 0.01, 1)}"])
    settings = {"material.source": f"-{rate}", "material.v.source": rate}
    return settings | {"material.v.diffusivity": mobility}


def with_event(draw):
    settings = {"events.e": f"mean > {between(draw, 0.003, 0.1)}", "left.value": None}
    settings |= {"left.h": between(draw, 1, 30), "left.ambient": draw.choice(["1", "t < e"])}
    return settings | {"parameters.law": draw.choice(["1", "1 + u^2"])}


def front(draw):
    latent = {"material.latent_heat": between(draw, 0.3, 10), "material.melting": "0, 0.05"}
    latent |= {"material.diffusivity": None, "material.conductivity": "D"}
    wave = {"material.velocity": f"{between(draw, 0.1, 0.8)} * u", "parameters.law": "0.1"}
    return draw.choice([latent, wave, {"parameters.law": f"1e-4 + u^{draw.randint(1, 4)}"}])


def richer_problem(seed):
    """A moving feature, coupled fields, an event or a front. Half of them have a chosen grid."""
    draw = random.Random(seed)
    settings = {
        "grid.length": 1,
        "grid.points": draw.choice([None, None, None, 21, 41, 101]),
        "parameters.D": between(draw, 0.02, 0.5),
        "parameters.law": 1,
        "material.diffusivity": "D * law",
        "left.value": draw.choice(["1", "1 - exp(-20 * t)"]),
        "time.end": 1,
        "output.snapshots": draw.choice([5, 10]),
    }
    settings |= [moving_feature, coupled_fields, with_event, front][seed % 4](draw)
    return settings | ({"parameters.law": None} if "material.latent_heat" in settings else {})


def on_points_of(run, truth):
    """The truth, with its fields interpolated by straight lines."""
    fields = {
        name: np.array([np.interp(run["x"], truth["x"], row) for row in truth[name]])
        for name in ("u", "v")
        if name in truth
    }
    return truth | fields
