"""diff1d fit."""

import itertools
import signal
from math import erf

import numpy as np
import pytest
from harness import BUILD, CPU, GPU, close, opens_everywhere, read, read_fit

pytestmark = pytest.mark.fit

TIMES = np.linspace(0.02, 1, 50)

# Uptake through the left face of a slab that is closed on the right.
UPTAKE = {
    "fit.D": 2,
    "fit.level": 1,
    "data.mass.file": "mass.csv",
    "data.mass.series": "mean",
    "grid.length": 1,
    "grid.points": 201,
    "material.diffusivity": "D",
    "left.value": "level",
    "time.end": 1,
}


def uptake(times, diffusivity=0.7, level=3):
    modes = (np.arange(400)[:, None] + 0.5) * np.pi
    return level * (1 - np.sum(2 / modes**2 * np.exp(-(modes**2) * diffusivity * times), axis=0))


def noise(size, deviation=0.02, seed=1):
    return deviation * np.random.default_rng(seed).normal(size=size)


def save(diff1d, name, *columns):
    np.savetxt(diff1d.folder / f"{name}.csv", np.column_stack(columns), "%.17g", ",")


def fit(diff1d, settings, *arguments, **options):
    diff1d.messages = diff1d.call("fit", diff1d.write(settings), "-f", *arguments, **options)
    return read_fit(diff1d.result)


def covers(found, **truths):
    for name, truth in truths.items():
        close(found[name], truth, 3.5 * found[f"{name}_error"])
        assert found[f"{name}_error"] < 0.2 * abs(truth)


def test_a_fit_that_lands_exactly_on_its_minimum(diff1d):
    save(diff1d, "held", [0.25, 0.5, 0.75], [5, 5.5, 4.5])
    settings = {"fit.other_parameter": 5, "data.held.file": "held.csv", "data.held.series": "u_p"}
    settings |= {"grid.length": 1, "grid.points": 11, "material.diffusivity": 1, "time.end": 1}
    found = fit(diff1d, settings | {"left.value": "other_parameter", "probes.p": 0})
    close(found["other_parameter"], 5, 1e-9)
    close(found["other_parameter_error"], 0.5 / np.sqrt(3), 1e-6)


@pytest.fixture
def weighed(diff1d):
    measured = uptake(TIMES) + noise(50)
    save(diff1d, "mass", TIMES, measured)
    return measured


def least_squares(model, start, measured, deviations):
    """Gauss-Newton on a closed form. Returns the values and their covariance."""
    values = np.array(start, float)
    for _ in range(30):
        steps = 1e-6 * np.diag(values)
        jacobian = np.array(
            [(model(*values + s) - model(*values - s)) / (2 * s.sum()) for s in steps]
        )
        jacobian, residuals = (
            jacobian.T / deviations[:, None],
            (measured - model(*values)) / deviations,
        )
        values = values + np.linalg.lstsq(jacobian, residuals, rcond=None)[0]
    scatter = residuals @ residuals / (measured.size - values.size)
    return values, scatter * np.linalg.inv(jacobian.T @ jacobian), scatter


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("method", ["exponential", "implicit"])
def test_it_agrees_with_a_fit_of_the_closed_form(diff1d, method, device):
    times = np.random.default_rng(2).permutation(np.concatenate([TIMES, TIMES[::5]]))
    deviations = 0.01 + 0.03 * times
    measured = uptake(times) + 2 * noise(60, 1) * deviations
    save(diff1d, "mass", times, measured, deviations)
    found = fit(diff1d, UPTAKE | device | {"data.mass.columns": "1, 2, 3", "time.method": method})
    values, covariance, scatter = least_squares(
        lambda *p: uptake(times, *p), [0.7, 3], measured, deviations
    )
    errors = np.sqrt(np.diag(covariance))
    close([found["D"], found["level"]], values, 0.02 * errors)
    close([found["D_error"], found["level_error"]], errors, 2e-3 * errors)
    close(found["covariance"] / covariance, 1, 4e-3)
    close(found["reduced_chi_square"], scatter, 1e-3 * scatter)
    assert np.array_equal(found["mass/argument"], times) and found["converged"] == 1
    assert np.array_equal(found["mass/residual"], measured - found["mass/fitted"])
    close(found["mass/fitted"], uptake(times, *values), 3e-4)
    low, high = map(float, diff1d.messages.split("95% from ")[1].split(" (")[0].split(" to "))
    close([low, high], values[0] + np.array([-2.0017, 2.0017]) * errors[0], 0.03 * errors[0])
    assert f"C(D, level) = {covariance[0, 1] / errors.prod():+.2f}"[:-1] in diff1d.messages
    assert "warning" not in diff1d.messages and "iteration 1: chi-square" in diff1d.messages


def test_the_stored_config_repeats_the_best_run(diff1d, weighed):
    found = fit(diff1d, UPTAKE | {"fit.D": "2, 0.01, inf", "grid.points": None})
    best = read(diff1d.result)
    assert f"D = {float(found['D'])!r}, 0.01, inf" in best["config"]
    close(best["mean"][2::2], found["mass/fitted"], 3e-4)  # A tenth of what the noise leaves open.
    opens_everywhere(diff1d.result)
    (diff1d.folder / "mass.csv").unlink()
    assert diff1d.solve(best["config"])["u"].tobytes() == best["u"].tobytes()


def test_run_uses_the_guesses(diff1d):
    data = diff1d.solve(UPTAKE)
    close(data["mean"][1:], uptake(data["time"][1:], 2, 1), 1e-4)


def test_an_extended_result_keeps_its_fit(diff1d, weighed):
    found = fit(diff1d, UPTAKE)
    diff1d.call("resume", diff1d.result, "time.end=2")
    kept = read_fit(diff1d.result)
    assert kept.keys() == found.keys() and all(np.array_equal(kept[k], found[k]) for k in found)


@pytest.mark.slow
def test_the_interval_covers_the_truth_95_times_in_100(diff1d):
    covered = np.zeros(2)
    for seed in range(200):
        save(diff1d, "mass", TIMES[::4], uptake(TIMES[::4]) + noise(13, 0.05, seed))
        fit(diff1d, UPTAKE | {"run.verify": "false", "output.snapshots": 1})
        for i, (part, truth) in enumerate(
            zip(diff1d.messages.split("95% from ")[1:], (0.7, 3), strict=False)
        ):
            low, high = map(float, part.split(" (")[0].split(" to "))
            covered[i] += low < truth < high
    print(f"\ncovered {covered} of 200")
    assert np.all((covered >= 180) & (covered <= 198))


@pytest.mark.parametrize(
    "guess", ["70, 1e-4, 1e4", "0.007, 1e-4, 1e4", "1e4, 0, 1e4", 70, 0.007, 2e4]
)
def test_a_guess_that_is_far_off(diff1d, weighed, guess):
    covers(fit(diff1d, UPTAKE | {"fit.D": guess}), D=0.7, level=3)


@pytest.mark.unsanitized
def test_bounds_lead_past_false_minima(diff1d):
    wave = UPTAKE | {"fit.D": None, "material.diffusivity": 1, "left.value": "level * sin(w * t)"}
    data = diff1d.solve(wave | {"fit.w": 31, "fit.level": 2, "output.snapshots": 80})
    save(diff1d, "mass", data["time"], data["mean"] + noise(81, 0.01))
    covers(fit(diff1d, wave | {"fit.w": "2, 1, 100"}), w=31, level=2)


@pytest.mark.parametrize("unit", [1e-30, 1e25])
@pytest.mark.parametrize("offset_guess", [0, 1])
def test_any_magnitude(diff1d, unit, offset_guess):
    save(diff1d, "mass", TIMES, unit * (uptake(TIMES) - 0.5 + noise(50)))
    changes = {
        "fit.D": 2 / unit,
        "material.diffusivity": f"D * {unit}",
        "fit.level": unit,
        "fit.offset": offset_guess * unit,
        "data.mass.series": "mean + offset",
    }
    covers(fit(diff1d, UPTAKE | changes), D=0.7 / unit, level=3 * unit, offset=-0.5 * unit)
    assert "warning" not in diff1d.messages


def step(x, place, width):
    return 0.5 + 0.5 * np.vectorize(erf)((x - place) / width)


COUPLE = {
    "fit.age": 0.004,
    "fit.place": 0.4,
    "data.scan.file": "scan.csv",
    "data.scan.profile": "10 * u",
    "grid.length": 1,
    "grid.points": 201,
    "material.diffusivity": 1,
    "initial.u": "x > place",
    "time.end": "age",
}


@pytest.mark.parametrize("steps", [{}, {"time.steps": 40, "time.method": "implicit"}], ids=str)
def test_a_blurred_profile_gives_an_age_and_a_place(diff1d, steps):
    x = np.linspace(0, 1, 90)
    save(diff1d, "scan", x, 10 * step(x, 0.5123, np.sqrt(4e-3 + 2 * 0.03**2)) + noise(90))
    found = fit(diff1d, COUPLE | steps | {"data.scan.blur": 0.03, "output.snapshots": 2})
    covers(found, age=1e-3, place=0.5123)
    assert read(diff1d.result)["time"][-1] == found["age"] and "warning" not in diff1d.messages


@pytest.mark.parametrize("periodic", [False, True])
def test_blur_mirrors_an_end_and_goes_round_a_ring(diff1d, periodic):
    x = np.linspace(0, 1, 40)
    wave, shape = (2 * np.pi, "sin") if periodic else (np.pi, "cos")
    seen = getattr(np, shape)(wave * x) * np.exp(-(wave**2) * (0.01 + 0.2**2 / 2))
    save(diff1d, "scan", x, 10 * seen + noise(40))
    ring = {"grid.periodic": periodic, "initial.u": f"{shape}({wave} * x)", "time.end": 0.01}
    changes = {"fit.age": None, "fit.place": None, "fit.width": 0.1, "data.scan.blur": "width"}
    covers(fit(diff1d, COUPLE | ring | changes), width=0.2)


def test_a_series_and_two_profiles_of_two_fields(diff1d):
    sets = {
        "data.early.file": "early.csv",
        "data.early.profile": "u + w",
        "data.early.time": 0.1,
        "data.late.file": "late.csv",
        "data.late.profile": "w",
        "material.source": "-k * u",
        "material.w.source": "k * u",
        "grid.points": 101,
    }
    data = diff1d.solve(UPTAKE | sets | {"fit.D": 0.7, "fit.level": 3, "fit.k": 1.5})
    save(diff1d, "mass", data["time"], data["mean"] + noise(101))
    save(diff1d, "early", data["x"], (data["u"] + data["w"])[10] + noise(101, seed=2))
    save(diff1d, "late", data["x"], data["w"][-1] + noise(101, seed=3))
    found = fit(diff1d, UPTAKE | sets | {"fit.k": 0.3})
    covers(found, D=0.7, level=3, k=1.5)
    table = [line.split(",") for line in diff1d.call("export", diff1d.result).split()]
    assert table[0] == ["data", "argument", "measured", "fitted", "residual"] and len(table) == 304
    late = np.array([row[1:] for row in table if row[0] == "late"], float)
    assert np.array_equal(late[:, 2], found["late/fitted"])
    assert len(diff1d.call("export", diff1d.result, "late").split()) == 102
    assert diff1d.call("export", diff1d.result, "mean").startswith("time,mean\n")
    if (BUILD / "diff1d-cairo.so").exists():
        diff1d.call("plot", diff1d.result, "-o", "fit.svg")
        picture = (diff1d.folder / "fit.svg").read_text()
        assert all(f"{name}: residuals" in picture for name in ("mass", "early", "late"))


def test_a_thickness_and_a_steady_profile(diff1d):
    x = np.linspace(0, 0.8, 30)
    save(diff1d, "scan", x, 10 * np.cosh(3 * (x - 0.9)) / np.cosh(2.7) + noise(30, 0.005))
    fin = {"fit.age": None, "fit.place": None, "fit.k": 4, "fit.L": 1, "grid.length": "L"}
    fin |= {"material.source": "-k * u", "left.value": 1, "initial.u": None, "time.end": None}
    covers(fit(diff1d, COUPLE | fin | {"time.method": "steady"}), k=9, L=0.9)


def test_a_protocol(diff1d):
    charge = {"left.value": None, "left.flux": "t < full", "events.full": "u_face > level"}
    charge |= {"probes.face": 0, "data.mass.series": "u_face", "fit.level": 0.7, "fit.D": 1}
    data = diff1d.solve(UPTAKE | charge | {"fit.D": 0.7, "fit.level": 0.9})
    save(diff1d, "mass", data["time"], data["u_face"] + noise(101, 0.003))
    covers(fit(diff1d, UPTAKE | charge), D=0.7, level=0.9)


@pytest.mark.parametrize("forcing", ["level", "level * (1 + 5 * (abs(t - 0.6) < 0.002))"])
def test_thousands_of_readings_give_the_values_of_a_run_that_stops_at_each(diff1d, forcing):
    dense = UPTAKE | {"left.value": forcing, "output.snapshots": 4000, "output.field": "false"}
    data = diff1d.solve(dense | {"fit.D": 0.7, "fit.level": 3})
    save(diff1d, "mass", data["time"], data["mean"] + noise(4001))
    found = fit(diff1d, dense)
    covers(found, D=0.7, level=3)
    close(found["mass/fitted"], read(diff1d.result)["mean"], 1e-4)


@pytest.mark.parametrize(
    "settings, interpolates",
    [
        ({"series.seen": "2 - 3 * inflow_left + u_deep"}, True),
        ({"series.seen": "uptake_left", "time.start": 50, "time.end": 51}, True),
        ({"series.seen": "mean", "material.source": "1 - 20 * u"}, True),
        ({"series.seen": "abs(mean - 1.1)"}, False),
        ({"series.seen": "mean * (1 + (abs(t - 0.6) < 0.002))"}, False),
        ({"series.seen": "min", "initial.u": "2 * (x > 0.4)"}, False),
    ],
    ids=str,
)
def test_a_linear_fit_agrees_with_a_jump_to_every_reading(diff1d, settings, interpolates):
    dense = UPTAKE | {"output.snapshots": 1000, "probes.deep": 0.7, "data.mass.series": "seen"}
    dense |= settings | {"fit.D": 0.72, "fit.level": 2.9}
    data = diff1d.solve(dense | {"fit.D": 0.7, "fit.level": 3})
    save(diff1d, "mass", data["time"], data["seen"] + noise(1001))
    fitted = fit(diff1d, dense)["mass/fitted"]
    jumped = read(diff1d.result)["seen"]
    close(fitted, jumped, 1e-8 * np.abs(fitted).max())
    assert np.array_equal(fitted, jumped) != interpolates


@pytest.mark.parametrize("first", [0.001, 0.25])
def test_readings_far_down_a_decay_keep_their_digits(diff1d, first):
    times = np.linspace(first, 1, 1000)
    values = np.exp(-28 * times)
    save(diff1d, "mass", times, values * (1 + noise(1000)), 0.01 * values)
    decay = {"fit.D": 27.9, "fit.level": None, "left.value": None, "initial.u": 1}
    decay |= {"material.diffusivity": 1, "material.source": "-D * u", "grid.points": 11}
    found = fit(diff1d, UPTAKE | decay | {"data.mass.columns": "1, 2, 3"})
    covers(found, D=28)
    close(found["mass/fitted"] * np.exp(found["D"] * times), 1, 1e-6)


@pytest.mark.slow
def test_two_traps_from_a_desorption_spectrum(diff1d):
    truth = {"E1": 1.0, "E2": 1.4, "n1": 1.3e-3, "n2": 4e-4}
    spectrum = {
        "parameters.kT": "8.617333262e-5 * (300 + 8 * t)",
        "parameters.hop": "exp(-0.39 / kT)",
        "parameters.r1": "5.6e12 * hop * u * (n1 - w1) - 1e13 * exp(-E1 / kT) * w1",
        "parameters.r2": "5.6e12 * hop * u * (n2 - w2) - 1e13 * exp(-E2 / kT) * w2",
        "grid.length": 1e-6,
        "grid.points": 101,
        "grid.grading": 30,
        "material.diffusivity": "4.1e-7 * hop",
        "material.source": "-r1 - r2",
        "material.w1.source": "r1",
        "material.w2.source": "r2",
        "initial.w1": "n1",
        "initial.w2": "n2",
        "left.value": 0,
        "time.end": 70,
        "data.mass.file": "mass.csv",
        "data.mass.series": "-inflow_left",
    }
    data = diff1d.solve(spectrum | {f"fit.{name}": value for name, value in truth.items()})
    flux = -data["inflow_left"][1:]
    save(diff1d, "mass", data["time"][1:], flux + noise(100, 0.02 * flux.max()))
    for signs in itertools.product((1, -1), repeat=4):
        guesses = {
            name: value * (1 + 0.3 * s)
            for (name, value), s in zip(truth.items(), signs, strict=False)
        }
        found = fit(diff1d, spectrum | {f"fit.{name}": value for name, value in guesses.items()})
        if found["E1"] > found["E2"]:  # The traps differ only in their names.
            found = {name.translate(str.maketrans("12", "21")): v for name, v in found.items()}
        covers(found, **truth)


WARNINGS = {
    "no effect": ({"fit.idle": 1, "material.source": "idle * (t > 5)"}, "do not determine idle"),
    "little effect": (
        {"fit.k": 1e-4, "right.h": "1e-3 * k", "right.ambient": 0},
        "not determine k",
    ),
    "a product": ({"fit.k": 1, "material.diffusivity": "D * k"}, "D and k act only together"),
    "a sum": ({"fit.k": 1, "left.value": "level + k", "time.method": "implicit"}, "only together"),
    "an upper bound": ({"fit.level": "1, 0, 2.9"}, "level ends on its upper bound, 2.9"),
    "a lower bound": ({"fit.D": "2, 0.8, 100"}, "D ends on its lower bound, 0.8"),
    "a wrong model": ({"grid.geometry": "sphere", "grid.origin": 0.2}, "are correlated"),
    "a coarse grid": ({"grid.points": 5}, "the grid's error is about"),
}


@pytest.mark.parametrize("name", WARNINGS)
def test_warnings(diff1d, weighed, name):
    changes, warning = WARNINGS[name]
    assert fit(diff1d, UPTAKE | changes)["converged"] == 1
    assert warning in diff1d.messages.split("warning: ", 1)[1]


def test_a_parameter_on_its_bound_is_as_good_as_fixed(diff1d, weighed):
    bounded = fit(diff1d, UPTAKE | {"fit.level": "1, 0, 2.9"})
    fixed = fit(diff1d, UPTAKE | {"fit.level": None, "parameters.level": 2.9})
    assert bounded["level"] == 2.9
    close(bounded["D"], fixed["D"], 0.01 * fixed["D_error"])
    covers(fit(diff1d, UPTAKE | {"fit.level": "1, 1, inf"}), level=3)


def test_sets_of_unlike_scatter_need_deviations(diff1d, weighed):
    save(diff1d, "big", TIMES, 1000 * (uptake(TIMES) + noise(50, seed=2)))
    fit(diff1d, UPTAKE | {"data.big.file": "big.csv", "data.big.series": "1000 * mean"})
    assert "[data.big] are" in diff1d.messages and "outweighs" in diff1d.messages


def test_it_steps_back_from_a_blow_up(diff1d):
    save(diff1d, "mass", TIMES, 1 / (1 - 0.97 * TIMES) + noise(50))
    runaway = {"fit.level": None, "left.value": None, "initial.u": 1, "fit.D": 0.1}
    runaway |= {"material.diffusivity": 1, "material.source": "D * u^2", "grid.points": 5}
    covers(fit(diff1d, UPTAKE | runaway), D=0.97)


def test_no_convergence_keeps_the_best_point(diff1d, weighed):
    unstable = {"grid.points": 21, "time.dt": 0.0025, "fit.D": 0.1}  # Stable up to D = 0.5.
    found = fit(diff1d, UPTAKE | unstable, status=1)
    assert found["converged"] == 0 and 0.45 < found["D"] <= 0.5
    assert "did not converge" in diff1d.messages and "is unstable" in diff1d.messages
    found = fit(diff1d, UPTAKE | {"left.value": "level * (t > 5)"}, status=1)
    assert found["D"] == 2 and b"no parameter changes the model" in found["reason"]


def test_ctrl_c_keeps_the_best_point(diff1d, weighed):
    slow = {
        "grid.points": 3001,
        "material.diffusivity": "D * exp(u / 100)",
        "fit.D": "9, 1e-3, 1e3",
    }
    process = diff1d.start("fit", diff1d.write(UPTAKE | slow | {"run.verify": "false"}))
    while "searching" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    messages = diff1d.end(process, 130)
    assert "has the best point so far" in messages and "takes one more run" in messages
    found = read_fit(diff1d.result)
    assert found["converged"] == 0 and np.isnan(found["D_error"]) and found["D"] > 0
    close(read(diff1d.result)["mean"][2::2], found["mass/fitted"], 3e-3)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"time.end": 0.99}, "mass.csv:50: t = 1 lies outside the run"),
        ({"time.start": 0.03}, "mass.csv:1: t = 0.02 lies outside the run"),
        (
            {"data.mass.series": None, "data.mass.profile": "u", "grid.length": 0.51},
            "mass.csv:26: x = 0.52 lies outside the body",
        ),
        ({"data.mass.series": None, "data.mass.profile": "u", "data.mass.time": 2}, "outside"),
        ({"data.mass.series": None, "data.mass.profile": "u", "data.mass.blur": -1}, "negative"),
        ({"data.mass.series": None}, "needs to say what was measured"),
        ({"data.mass.profile": "u"}, "contradicts"),
        ({"data.mass.blur": 1}, "goes with a profile"),
        ({"data.mass.file": "none.csv"}, "none.csv"),
        ({"data.mass.columns": "1"}, "must name the argument"),
        ({"data.mass.columns": "1, 2, sd"}, "no line has all the headers"),
        ({"data.mass.file": None, "data.mass.series": None}, "no measurements"),
        ({"fit.D": None, "fit.level": None, "parameters.D": 1, "parameters.level": 1}, "nothing"),
        ({"fit.D": "2, 3, 4"}, "between the bounds"),
        ({"fit.D": "2, 3"}, "guess, low, high"),
        ({"fit.D": -1}, "cannot be negative"),
        ({"fit.spare": 1}, "no formula uses 'spare'"),
        ({"fit.D_error": 1}, "part of the group /fit"),
        ({"sweep.a": "1, 2"}, "both [sweep] and [fit]"),
        ({"output.interval": "D"}, "only time.end and time.period may"),
        ({"series.fit": "t"}, "needs it for the group"),
    ],
)
def test_bad_input(diff1d, weighed, change, message):
    assert message in diff1d.call("fit", diff1d.write(UPTAKE | change), status=2)
    assert not diff1d.result.exists()


def test_bad_data(diff1d):
    save(diff1d, "mass", [0.1, 0.2], [1, 2], [0.1, 0])
    assert "2 measurements cannot" in diff1d.call("fit", diff1d.write(UPTAKE), status=2)
    assert "mass.csv:2: a standard deviation of 0" in diff1d.call(
        "fit", "case.ini", "data.mass.columns=1, 2, 3", status=2
    )


def test_a_result_that_is_in_the_way_is_refused_before_the_fit(diff1d, weighed):
    diff1d.solve(UPTAKE)
    assert "fitting" not in diff1d.call("fit", "case.ini", status=2)


def test_until_does_not_cut_the_data_short(diff1d, weighed):
    stopped = UPTAKE | {"events.half": "mean > 1.5", "time.until": "half"}
    assert fit(diff1d, stopped)["D"] == fit(diff1d, UPTAKE)["D"]
    both = stopped | {"data.scan.file": "mass.csv", "data.scan.profile": "u"}
    assert "may come before" in diff1d.call("fit", diff1d.write(both), "-f", status=2)


def test_a_profile_at_an_event(diff1d):
    stopped = {"events.half": "mean > 1.5", "time.until": "half", "fit.D": None, "fit.level": 3}
    stopped |= {"material.diffusivity": 1, "data.mass.series": None, "data.mass.profile": "u"}
    data = diff1d.solve(UPTAKE | stopped)
    save(diff1d, "mass", data["x"], data["u"][-1] + noise(201))
    covers(fit(diff1d, UPTAKE | stopped | {"fit.level": 2}), level=3)


def test_deviations_that_are_far_too_small(diff1d, weighed):
    save(diff1d, "mass", TIMES, weighed, np.full(50, 1e-3))
    fit(diff1d, UPTAKE | {"data.mass.columns": "1, 2, 3"})
    assert "times their standard deviations" in diff1d.messages


def test_rows_that_end_up_outside_the_body(diff1d):
    x = np.linspace(0, 1, 30)
    save(diff1d, "scan", x, 10 * np.maximum(0, 1 - x / 0.9) + noise(30))
    line = {"fit.age": None, "fit.place": None, "fit.L": 1.2, "grid.length": "L", "initial.u": 0}
    fit(diff1d, COUPLE | line | {"left.value": 1, "right.value": 0, "time.end": 20})
    assert "3 of its rows outside the fitted body" in diff1d.messages


def test_fixed_steps_that_are_too_long(diff1d):
    save(diff1d, "mass", TIMES[9::10], uptake(TIMES[9::10]) + noise(5, 0.001))
    fit(diff1d, UPTAKE | {"time.dt": 0.5, "time.method": "implicit"})
    assert "the time step's error is about" in diff1d.messages


def test_an_unwritable_result_is_refused_before_the_fit(diff1d, weighed):
    message = diff1d.call("fit", diff1d.write(UPTAKE), "-o", "case.ini/a.h5", status=2)
    assert "cannot write" in message and "fitting" not in message
