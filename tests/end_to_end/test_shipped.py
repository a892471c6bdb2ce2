"""What a newcomer meets first: the shipped configs, the README and the key reference."""

import re
import shlex

import numpy as np
import pytest
from harness import ROOT, close, read

GALLERY = [
    "classic",
    "wall",
    "carburising",
    "permeation",
    "battery_particle",
    "front",
    "uncertainty",
]


def run_shipped(diff1d, name, *overrides):
    messages = diff1d.call(ROOT / f"configs/{name}.ini", "-o", diff1d.result, *overrides)
    assert "warning" not in messages
    return read(diff1d.result)


@pytest.mark.parametrize("name", GALLERY)
def test_the_gallery_runs_and_balances(diff1d, name):
    data = run_shipped(diff1d, name)
    unexplained = data["total"] - data["uptake_left"] - data["uptake_right"]
    close(unexplained, unexplained[0], 1e-10 * data["total"].max())
    assert not np.array_equal(data["u"][0], data["u"][-1])


@pytest.mark.gpu
def test_the_gpu_example(diff1d):
    close(run_shipped(diff1d, "gpu")["mean"], 0.5, 1e-12)


@pytest.mark.gpu
def test_the_large_example_on_a_small_machine(diff1d):
    data = run_shipped(
        diff1d, "large_domain", "parameters.n=2e8", "run.gpu_memory=512MB", "run.device=gpu"
    )
    decay = (1 - 0.8 * np.sin(np.pi / 500) ** 2) ** np.array([0, 4096, 8192])
    assert data["streamed"] == 1
    close(data["u"], np.outer(decay, np.sin(2 * np.pi * (data["x"] % 500) / 500)), 1e-11)


def test_the_readme(diff1d):
    readme = (ROOT / "README.md").read_text()
    assert diff1d.solve(re.search(r"```ini\n(.*?)```", readme, re.S)[1])["u"][-1, 0] == 1
    (diff1d.folder / "configs").symlink_to(ROOT / "configs")
    commands = re.findall(r"^build/diff1d (.*)", readme, re.M)
    assert len(commands) >= 5
    for command in commands:
        diff1d.call(*shlex.split(command, comments=True))


def test_every_key_is_documented(diff1d):
    keys = set(re.findall(r"^    ([a-z_]+)", diff1d.call("run", "--help"), re.M))
    reference = (ROOT / "docs/config.md").read_text()
    assert len(keys) > 30 and {key for key in keys if f"`{key}`" not in reference} == set()
