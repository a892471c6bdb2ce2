"""Fits as they are posed: conditions, priors, results, arguments, wild rows, curves and goals."""

import math
import re

import numpy as np
import pytest
from harness import ROOT, close, has_reader, lines_of, meets_expectations, read, read_fit
from test_fit import TIMES, covers, fit, least_squares, noise, save, uptake

pytestmark = pytest.mark.fit

CASES = ROOT / "tests/data/fitting"

SLAB = {
    "fit.D": 2,
    "fit.level": 1,
    "data.mass.file": "mass.csv",
    "data.mass.series": "mean",
    "grid.length": 1,
    "material.diffusivity": "D",
    "left.value": "level",
    "time.end": 1,
}
NO_DATA = {"data.mass.file": None, "data.mass.series": None}
GOAL = SLAB | NO_DATA | {"fit.level": None, "left.value": 3, "goal.mean": 2}
CURVE = {
    "fit.q.knots": "linspace(0, 1, 21)",
    "data.mass.file": "mass.csv",
    "data.mass.series": "mean",
    "grid.length": 1,
    "material.diffusivity": 1,
    "left.flux": "q(t)",
    "time.end": 1,
}


@pytest.fixture
def weighed(diff1d):
    measured = uptake(TIMES) + noise(50)
    save(diff1d, "mass", TIMES, measured)
    return measured


@pytest.mark.parametrize("path", sorted(CASES.glob("*.ini")), ids=lambda path: path.stem)
def test_a_case(diff1d, path):
    meets_expectations(diff1d, path)


@pytest.mark.parametrize("method", ["auto", "implicit"])
def test_each_set_has_its_conditions(diff1d, method):
    settings = SLAB | NO_DATA | {"parameters.T": 1, "material.diffusivity": "D * T"}
    for seed, (name, factor) in enumerate({"cold": 0.1, "plain": 1, "hot": 3}.items()):
        save(diff1d, name, TIMES, uptake(TIMES, 0.7 * factor) + noise(50, seed=seed))
        settings |= {f"data.{name}.file": f"{name}.csv", f"data.{name}.series": "mean"}
        settings[f"data.{name}.parameters.T"] = None if name == "plain" else factor
    found = fit(diff1d, settings | {"time.method": method})
    covers(found, D=0.7, level=3)
    assert "warning" not in diff1d.messages
    close(found["hot/fitted"], uptake(TIMES, 3 * found["D"], found["level"]), 1e-3)
    close(read(diff1d.result)["mean"][2::2], found["plain/fitted"], 1e-3)


def test_a_condition_may_be_a_fitted_parameter_of_its_own(diff1d, weighed):
    save(diff1d, "other", TIMES, uptake(TIMES, level=5) + noise(50, seed=2))
    other = {"data.other.file": "other.csv", "data.other.series": "mean", "fit.second": 1}
    other |= {"parameters.c": 1, "left.value": "c", "data.mass.parameters.c": "level"}
    covers(fit(diff1d, SLAB | other | {"data.other.parameters.c": "second"}), level=3, second=5)


def test_a_prior_is_one_more_row_that_the_scatter_does_not_scale(diff1d, weighed):
    found = fit(diff1d, SLAB | {"fit.level": "normal(3.02, 0.01)"})
    scatter = np.sqrt(found["reduced_chi_square"])

    def model(diffusivity, level):
        return np.append(uptake(TIMES, diffusivity, level), level)

    deviations = np.append(np.full(50, scatter), 0.01)
    values, covariance, factor = least_squares(
        model, [0.7, 3], np.append(weighed, 3.02), deviations
    )
    errors = np.sqrt(np.diag(covariance) / factor)
    close([found["D"], found["level"]], values, 0.1 * errors)
    close([found["D_error"], found["level_error"]], errors, 0.01 * errors)


def test_a_prior_that_the_data_contradict(diff1d, weighed):
    fit(diff1d, SLAB | {"fit.level": "normal(2.8, 0.02)"})
    assert "contradict the prior of level" in diff1d.messages


def test_results_have_the_errors_of_the_covariance(diff1d, weighed):
    found = fit(diff1d, SLAB | {"results.product": "D * level", "results.last": "mean"})
    values = np.array([found["D"], found["level"]])
    formulas = {"product": np.prod, "last": lambda values: uptake(np.ones(1), *values)[0]}
    for name, formula in formulas.items():
        slopes = [(formula(values + 1e-6 * unit) - formula(values)) / 1e-6 for unit in np.eye(2)]
        error = np.sqrt(slopes @ found["covariance"] @ slopes)
        close(found[name], formula(values), 0.1 * error)
        close(found[f"{name}_error"], error, 0.01 * error)
        close(read(diff1d.result)[name], found[name], 0.1 * error)


def test_a_result_at_times_that_the_data_lack(diff1d):
    save(diff1d, "mass", TIMES[25:], uptake(TIMES[25:]) + noise(25, 1e-3))
    found = fit(diff1d, SLAB | {"events.wet": "mean > 0.03", "results.early": "wet"})
    expected = np.pi * (0.03 / found["level"] / 2) ** 2 / found["D"]
    close(found["early"], expected, 0.01 * expected)


@pytest.mark.slow
def test_the_intervals_cover_the_truth_95_times_in_100(diff1d):
    times = TIMES[::4]
    truths = {"D": 0.7, "level": 3, "half": 0.196731 / 0.7}
    settings = SLAB | {"events.halfway": "mean > level / 2", "results.half": "halfway"}
    covered = dict.fromkeys(truths, 0)
    for seed in range(200):
        errors = noise(14, 1, seed)
        save(diff1d, "mass", times, uptake(times) + 0.05 * errors[1:])
        fit(diff1d, settings | {"fit.level": f"normal({3 + 0.05 * errors[0]}, 0.05)"})
        for name, low, high in re.findall(r"(\w+): .* 95% from (\S+) to (\S+)", diff1d.messages):
            covered[name] += float(low) < truths[name] < float(high)
    print(f"\ncovered {covered} of 200")
    assert all(180 <= count <= 198 for count in covered.values())


@pytest.mark.parametrize(
    "argument, of_time",
    [
        ("300 + 50 * t^2", lambda t: 300 + 50 * t**2),
        ("-t", lambda t: -t),
        ("clock", lambda t: t + t**2),
        ("t * level", lambda t: 3 * t),
    ],
)
def test_data_against_an_argument(diff1d, argument, of_time):
    times = TIMES[:40]
    save(diff1d, "mass", of_time(times), uptake(times) + noise(40, 2e-3))
    clock = {"state.clock.rate": "1 + 2 * t"} if argument == "clock" else {}
    covers(fit(diff1d, SLAB | clock | {"data.mass.argument": argument}), D=0.7, level=3)
    assert "warning" not in diff1d.messages


def test_scale_and_range(diff1d, weighed):
    save(diff1d, "mass", TIMES[5:40], weighed[5:40], np.full(35, 0.02))
    expected = fit(diff1d, SLAB | {"data.mass.columns": "1, 2, 3"})
    spoilt = np.where((TIMES > 0.11) & (TIMES < 0.81), weighed, 99)
    save(diff1d, "mass", 60 * TIMES, -100 * spoilt, np.full(50, 2))
    cut = {"data.mass.scale": "1 / 60, -0.01", "data.mass.range": "0.11, 0.81"}
    found = fit(diff1d, SLAB | cut | {"data.mass.columns": "1, 2, 3"})
    for name in ("D", "D_error", "reduced_chi_square", "mass/measured"):
        close(found[name], expected[name], 1e-6 * np.abs(expected[name]))


def test_wild_rows_are_named_and_count_less(diff1d, weighed):
    clean = fit(diff1d, SLAB)
    assert "far outside" not in diff1d.messages
    weighed[[6, 9]] += 2
    save(diff1d, "mass", TIMES, weighed)
    pulled = fit(diff1d, SLAB)
    assert "on lines 7, 10" in diff1d.messages.split("warning: ", 1)[1]
    robust = fit(diff1d, SLAB | {"data.mass.loss": "huber"})
    assert "on lines 7, 10" in diff1d.messages and "warning" not in diff1d.messages
    close(robust["D"], clean["D"], 1.5 * clean["D_error"])
    close(robust["D_error"], clean["D_error"], 0.3 * clean["D_error"])
    assert abs(pulled["D"] - clean["D"]) > 10 * clean["D_error"]


@pytest.mark.parametrize("diffusivity", ["D", "D * (1 + 0 * u)"])
def test_two_rows_at_a_jump_are_before_and_after(diff1d, diffusivity):
    times = np.sort(np.append(TIMES, TIMES[24]))
    is_after = np.arange(51) > 24
    save(diff1d, "mass", times, uptake(times) + is_after + noise(51, 2e-3))
    save(diff1d, "offset", times, is_after)
    jump = {"table.offset.file": "offset.csv", "data.mass.series": "mean + offset(t)"}
    jump |= {"time.start": 0, "material.diffusivity": diffusivity}
    found = fit(diff1d, SLAB | jump)
    covers(found, D=0.7, level=3)
    close(found["mass/residual"], 0, 0.01)


def test_a_row_at_the_start_has_no_uptake(diff1d):
    times = np.linspace(0, 1, 6)
    save(diff1d, "mass", times, np.where(times > 0, uptake(times), 0) + noise(6, 1e-4))
    found = fit(diff1d, SLAB)
    close(found["mass/fitted"][0], 0, 1e-4)
    assert found["reduced_chi_square"] < 3e-8


@pytest.mark.parametrize("diffusivity", ["D", "D * (1 + 0 * u)"])
@pytest.mark.parametrize("kind", ["profile", "series"])
def test_many_decades_leave_no_bias(diff1d, kind, diffusivity):
    arguments = np.linspace(0.02, 0.9, 40) if kind == "profile" else np.geomspace(0.06, 1, 40)

    def model(diffusivity):
        x, t = (arguments, 1) if kind == "profile" else (0.2, arguments)
        return np.vectorize(math.erfc)(x / np.sqrt(4 * diffusivity * t))

    deviations = 0.005 * model(0.01)
    measured = model(0.01) + deviations * noise(40, 1)
    save(diff1d, "mass", arguments, measured, deviations)
    tail = {"fit.level": None, "left.value": 1, "fit.D": 0.012, "data.mass.columns": "1, 2, 3"}
    tail |= {"data.mass.series": None, "probes.deep": 0.2, "grid.length": 2}
    tail |= {f"data.mass.{kind}": "u" if kind == "profile" else "u_deep"}
    found = fit(diff1d, SLAB | tail | {"material.diffusivity": diffusivity})
    expected = least_squares(model, [0.01], measured, deviations)[0]
    close(found["D"], expected, 0.4 * found["D_error"])
    assert "warning" not in diff1d.messages


def flux(times):
    return np.sin(5 * times)


@pytest.fixture
def heated(diff1d):
    save(diff1d, "mass", TIMES, (1 - np.cos(5 * TIMES)) / 5 + noise(50, 2e-3))


def test_a_curve_lies_within_its_errors(diff1d, heated):
    found = fit(diff1d, CURVE)
    close(found["q/value"], flux(found["q/argument"]), 3.5 * found["q/error"])
    assert np.median(found["q/error"]) < 0.05 and "warning" not in diff1d.messages
    rough = fit(diff1d, CURVE | {"fit.q.smoothing": 0})
    assert np.median(rough["q/error"]) > 2 * np.median(found["q/error"])


def test_a_curve_of_the_field_beside_a_parameter(diff1d):
    made = {"fit.D": None, "fit.level": None, "left.value": 3} | NO_DATA
    made |= {"material.diffusivity": "0.1 * (1 + u)", "time.end": 0.5}
    profile = diff1d.solve(SLAB | made)
    save(diff1d, "mass", profile["x"], profile["u"][-1] + noise(len(profile["x"]), 1e-3))
    unknown = {"fit.D": None, "fit.K.knots": "0, 1, 2, 3", "fit.K.guess": 0.2, "time.end": 0.5}
    unknown |= {"material.diffusivity": "K(u)", "data.mass.series": None, "data.mass.profile": "u"}
    found = fit(diff1d, SLAB | unknown | {"fit.level": 2})
    close(found["K/value"], [0.1, 0.2, 0.3, 0.4], 2e-3)
    covers(found, level=3)


def test_a_result_with_a_curve_is_repeated_extended_and_exported(diff1d, heated):
    found = fit(diff1d, CURVE | {"results.middle": "q(0.5)", "output.interval": 0.1})
    best = read(diff1d.result)
    close(found["middle"], found["q/value"][10], 1e-12)
    assert "fitted" in diff1d.call("export", diff1d.result)
    diff1d.call("resume", diff1d.result, "time.end=1.5")
    kept = read_fit(diff1d.result)
    assert kept.keys() == found.keys() and all(np.array_equal(kept[k], found[k]) for k in found)
    close(diff1d.solve(best["config"])["mean"], best["mean"], 1e-12)


def test_a_curve_whose_size_the_data_cannot_show(diff1d):
    x = np.linspace(0.02, 0.98, 30)
    save(diff1d, "mass", x, np.log(np.e + (1 - np.e) * x) + noise(30, 2e-3))
    steady = {
        "fit.q.knots": "0, 0.25, 0.5, 0.75, 1",
        "fit.q.guess": 1,
        "material.diffusivity": "q(u)",
    }
    steady |= {"left.flux": None, "left.value": 1, "right.value": 0, "time.method": "steady"}
    steady |= {"time.end": None, "data.mass.series": None, "data.mass.profile": "u"}
    messages = diff1d.start("fit", diff1d.write(CURVE | steady)).communicate()[1]
    assert "do not determine the size of the curve q" in messages


@pytest.mark.parametrize("guess", [{"parameters.P": 4}, {"fit.P": 4.1}])
def test_many_periods_of_data_fit_a_periodic_state(diff1d, guess):
    times = np.linspace(-5, 15, 80)
    root = np.sqrt(2j * np.pi / 4 / 0.7)
    wave = 3 * np.tanh(root) / root * np.exp(2j * np.pi * times / 4)
    save(diff1d, "mass", times, wave.real + noise(80))
    periodic = {"left.value": "level * cos(2 * pi * t / P)", "time.end": None, "time.period": "P"}
    found = fit(diff1d, SLAB | periodic | guess | {"time.method": "periodic"})
    covers(found, D=0.7, level=3, **({"P": 4} if "fit.P" in guess else {}))


def test_goals_of_a_series_an_event_and_a_result(diff1d):
    found = fit(diff1d, GOAL)
    close(uptake(np.ones(1), found["D"]), 2, 3e-4)
    both = {"fit.level": 1, "left.value": "level", "goal.mean": None, "goal.half": 0.25}
    both |= {"events.half": "mean > level / 2", "results.rest": "level - mean", "goal.rest": 0.5}
    found = fit(diff1d, GOAL | both)
    close(found["D"], 0.196731 / 0.25, 3e-4)
    close(found["level"] - uptake(np.ones(1), found["D"], found["level"]), 0.5, 3e-4)
    assert found["converged"] == 1 and "warning" not in diff1d.messages


def test_a_goal_that_cannot_be_met_gives_the_nearest_point(diff1d):
    found = fit(diff1d, GOAL | {"fit.D": "0.1, 0.01, 0.2"}, status=1)
    assert found["D"] == 0.2 and found["converged"] == 0 and "nearest point" in diff1d.messages
    fit(diff1d, GOAL | {"goal.mean": 4}, status=1)
    close(read(diff1d.result)["mean"][-1], 3, 0.01)


def test_a_goal_beyond_a_thickness_of_zero(diff1d):
    wall = {
        "fit.L": 0.05,
        "layer.a.thickness": 0.2,
        "layer.a.conductivity": 1,
        "goal.inflow_left": 6,
    }
    wall |= {"layer.b.thickness": "L", "layer.b.conductivity": 0.04, "time.method": "steady"}
    assert fit(diff1d, wall | {"left.value": 1, "right.value": 0}, status=1)["L"] < 1e-5
    assert "nearest point" in diff1d.messages


def test_warnings_of_one_kind_are_one(diff1d, weighed):
    idle = {f"fit.k{i}": 1 for i in range(26)}
    fit(diff1d, SLAB | idle | {"material.source": f"({' + '.join(k[4:] for k in idle)}) * (t > 5)"})
    assert diff1d.messages.count("warning") == 1 and "25 more" in diff1d.messages


@pytest.mark.skipif(not has_reader("h5netcdf"), reason="needs xarray and h5netcdf")
def test_xarray_reads_the_covariance(diff1d, weighed):
    import xarray

    found = fit(diff1d, SLAB)
    with xarray.open_dataset(diff1d.result, group="fit", engine="h5netcdf") as group:
        assert group["covariance"].dims == ("parameter", "other-parameter")
        close(group["covariance"].isel(parameter=0), found["covariance"][0], 0)


@pytest.mark.parametrize(
    "settings, key, value, words",
    [
        (SLAB, "data.mass.argument", "sin(5 * t)", "turns back near t = 0.31"),
        (SLAB | {"state.s.rate": "cos(5 * t)"}, "data.mass.argument", "s", "turns back"),
        (SLAB, "data.mass.argument", "2", "does not change"),
        (SLAB, "data.mass.loss", "cauchy", "huber"),
        (SLAB, "data.mass.scale", "1, 0", "0"),
        (SLAB, "data.mass.range", "1", "the least and the greatest"),
        (SLAB, "data.mass.parameters.D", 1, "is fitted"),
        (SLAB, "data.mass.parameters.T", 1, "no such parameter"),
        (SLAB, "fit.D", "normal(1, 0)", "deviation above 0"),
        (SLAB, "fit.D", "normal(1, 2", "normal(mean, deviation)"),
        (SLAB, "goal.mean", 2, "[data"),
        (GOAL, "goal.max", 3, "more goals than parameters"),
        (GOAL | {"goal.mean": None}, "goal.maen", 3, "maen"),
        (GOAL | {"fit.k": 1, "initial.u": "k"}, "goal.mean", 2, "cannot determine 2"),
        (CURVE, "material.diffusivity", "2 * q(u)", "Give [fit.q] a guess"),
        (CURVE, "fit.q.knots", "0, 2, 1", "increasing"),
        (CURVE, "fit.q.knots", "linspace(0, 1, 501)", "500"),
        (CURVE, "fit.q.guess", "1, 2", "each of the 21"),
    ],
)
def test_bad_input_is_refused_with_its_line(diff1d, weighed, settings, key, value, words):
    settings = settings | {key: value}
    messages = diff1d.call("fit", diff1d.write(settings), status=2)
    assert f"case.ini:{lines_of(settings, key)[1]}:" in messages and words in messages
    assert not diff1d.result.exists()
