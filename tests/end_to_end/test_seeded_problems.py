"""Seeded problems against far more accurate solves. `pytest -s` prints the counts."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import Diff1d
from random_problems import on_points_of, random_problem, richer_problem, true_errors, truth_of

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]


def has_front(settings):
    """A field is then judged by its mean error over x. Its range is 1."""
    return "material.latent_heat" in settings or "1e-4 +" in str(settings.get("parameters.law"))


def judge_all(folder, problems, truth_for):
    """Each problem's true error, its estimate, and whether it warned."""

    def judge(number):
        (folder / str(number)).mkdir()
        diff1d, settings = Diff1d(folder / str(number)), problems[number]
        run = diff1d.solve(settings, "run.threads=1")
        messages = diff1d.messages
        truth = on_points_of(run, diff1d.solve(truth_for(settings, run["time"]), "run.threads=1"))
        diff1d.result.unlink()
        event = truth.pop("e", None)
        errors = true_errors(run, truth)
        if has_front(settings):
            sizes = np.abs(run["u"] - truth["u"])[1:]
            errors["u"] = np.max((sizes[:, 1:] + sizes[:, :-1]) / 2 @ np.diff(run["x"]))
        # A series that is too small to count still does if a warning names it.
        for name in re.findall(r"warning: (\w+) (?:is|may be) off", messages):
            if name not in errors and name in truth and np.ptp(truth[name]) > 0:
                errors[name] = np.abs(run[name] - truth[name])[1:].max() / np.ptp(truth[name])
        if event is not None and not (np.isnan(event) and np.isnan(run["e"])):
            errors["e"] = abs(run["e"] / event - 1)
        return np.max(list(errors.values())), run["estimated_error"], "warning" in messages

    with ThreadPoolExecutor(2) as pool:
        errors, estimates, warned = np.array(list(pool.map(judge, range(len(problems))))).T
    assert np.isfinite(errors).all()
    return errors, estimates, warned > 0


def count_warnings(errors, warned):
    wrong, accurate = errors > 0.05, errors < 0.01
    for name, which in (("wrong", wrong), ("between", ~wrong & ~accurate), ("accurate", accurate)):
        print(f"\n{name}: {which.sum()}, of which {warned[which].sum()} warn", end="")
    assert np.flatnonzero(wrong & ~warned).tolist() == []
    assert warned[accurate].mean() < 0.02, np.flatnonzero(accurate & warned)
    return wrong.sum(), accurate.sum()


def test_rough_problems_on_given_grids(tmp_path):
    errors, estimates, warned = judge_all(tmp_path, list(map(random_problem, range(600))), truth_of)
    judged = (errors > 1e-6) & (errors <= 0.05)
    near = np.abs(np.log(estimates[judged] / errors[judged])) < np.log(3)
    print(f"\nwithin a factor of 3: {near.sum()} of {judged.sum()}", end="")
    wrong, accurate = count_warnings(errors, warned)
    assert wrong > 100 and accurate > 200 and near.mean() > 0.8


def test_moving_features_coupled_fields_events_and_fronts(tmp_path):
    def fine_grid(settings, _):
        return settings | {"grid.points": 1601, "time.tolerance": 1e-6, "run.verify": "false"}

    errors, _, warned = judge_all(tmp_path, list(map(richer_problem, range(100))), fine_grid)
    wrong, accurate = count_warnings(errors, warned)
    assert wrong > 3 and accurate > 60


def test_chosen_grids_meet_their_tolerance_on_smooth_problems(tmp_path):
    def finer_elements(settings, _):
        return settings | {"grid.tolerance": 1e-7, "grid.degree": 8}

    free = dict.fromkeys(["grid.points", "time.steps", "time.method", "time.tolerance"])
    problems = [random_problem(seed) | free for seed in range(300)]
    problems = [settings for settings in problems if "if(" not in str(settings)]
    errors, _, warned = judge_all(tmp_path, problems, finer_elements)
    print(f"\n{(errors <= 1e-4).sum()} of {len(errors)} meet 1e-4; the worst {errors.max():.1e}")
    assert len(errors) > 100 and not warned.any()
    assert (errors <= 1e-4).mean() >= 0.95, np.flatnonzero(errors > 1e-4)
