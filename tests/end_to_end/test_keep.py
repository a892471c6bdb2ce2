"""`output.keep`: what is stored, and what accuracy is wanted for."""

import numpy as np
import pytest
from harness import BUILD, CPU, GPU, close, read

PAIR = {
    "grid.length": 1,
    "grid.points": 41,
    "material.diffusivity": "1 + u",
    "material.source": "w - u",
    "material.w.source": "u - w",
    "left.value": "1 - exp(-20 * t)",
    "probes.back": 1,
    "series.both": "total + w_total",
    "events.half": "mean > 0.5",
    "time.end": 1,
    "output.snapshots": 10,
}
ROD = {"grid.length": 1, "grid.points": 41, "material.diffusivity": 1, "left.value": 1}
ROD |= {"time.end": 1, "output.snapshots": 10}
CASES = [(PAIR, "w"), (PAIR, "both, u_back"), (PAIR, "u, inflow_left"), (ROD, "uptake_left")]


def datasets(data):
    return {name for name, values in data.items() if isinstance(values, np.ndarray)}


@pytest.mark.parametrize("device", [CPU, GPU])
@pytest.mark.parametrize("settings, names", CASES)
def test_only_those_are_stored_and_they_keep_their_bits(diff1d, device, settings, names):
    everything = diff1d.solve(settings | device)
    kept = diff1d.solve(settings | device | {"output.keep": names})
    events = {"half"} & datasets(everything)
    assert datasets(kept) == {"x", "time", *names.split(", ")} | events
    for name in names.split(", "):
        close(kept[name], everything[name], 0)


@pytest.mark.parametrize("settings, names", CASES)
def test_such_a_result_is_extended_and_exported(diff1d, settings, names):
    settings = settings | {"output.keep": names, "output.snapshots": None, "output.interval": 0.1}
    whole = diff1d.solve(settings)
    diff1d.solve(settings, "time.end=0.5")
    diff1d.call("resume", diff1d.result, "time.end=1")
    first = names.split(", ")[0]
    close(read(diff1d.result)[first], whole[first], 1e-6)
    assert first in diff1d.call("export", diff1d.result, first).splitlines()[0]


@pytest.mark.skipif(not (BUILD / "diff1d-cairo.so").exists(), reason="built without cairo")
@pytest.mark.parametrize("sweep", [None, "1, 2", "linspace(1, 2, 13)"])
@pytest.mark.parametrize("settings, names", CASES)
def test_each_name_changes_the_picture(diff1d, settings, names, sweep):
    settings = settings | {"sweep.a": sweep, "initial.u": sweep and "a / 10"}
    pictures = []
    for kept in [names, f"{names}, max"]:
        diff1d.solve(settings | {"output.keep": kept})
        diff1d.call("plot", diff1d.result, "-f", "-o", "picture.svg")
        pictures.append((diff1d.folder / "picture.svg").read_text())
    assert 5000 < len(pictures[0]) < len(pictures[1])


@pytest.mark.parametrize("sweep", [None, "1, 2"])
def test_an_event_alone_may_be_kept(diff1d, sweep):
    settings = ROD | {"sweep.a": sweep, "material.diffusivity": "a" if sweep else 1}
    settings |= {"events.half": "mean > 0.5", "output.snapshots": None, "output.interval": 0.05}
    expected = diff1d.solve(settings)["half"]
    close(diff1d.solve(settings, "output.keep=half")["half"], expected, 0)
    diff1d.solve(settings, "output.keep=half", "time.end=0.05")
    diff1d.call("resume", diff1d.result, "time.end=1")
    close(read(diff1d.result)["half"], expected, 1e-9)


def test_a_failed_member_shows_if_only_an_event_is_kept(diff1d):
    settings = ROD | {"sweep.a": "0, 50", "material.source": "a * u^2", "output.keep": "half"}
    diff1d.call("run", diff1d.write(settings | {"events.half": "mean > 0.5"}), status=1)
    last_rows = diff1d.call("export", diff1d.result).splitlines()[-2:]
    assert [row.endswith(",0") for row in last_rows] == [True, False]


def test_a_name_is_held_to_its_own_size(diff1d):
    membrane = ROD | {"grid.points": None, "right.value": 0, "time.end": 0.015}
    data = diff1d.solve(membrane | {"output.keep": "inflow_right"})
    close(data["inflow_right"][-1] / (-2 * np.exp(-1 / 0.06) / np.sqrt(np.pi * 0.015)), 1, 2e-4)


def test_what_is_not_kept_gives_no_warning(diff1d):
    skin = ROD | {"material.diffusivity": 1e-5, "initial.u": "x * (1 - x)", "probes.middle": 0.5}
    diff1d.solve(skin)
    assert "warning" in diff1d.messages
    close(diff1d.solve(skin | {"output.keep": "u_middle"})["u_middle"][-1], 0.25 - 2e-5, 1e-9)
    assert "warning" not in diff1d.messages


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"output.keep": "meen"}, "Did you mean 'mean'?"),
        ({"output.keep": "back"}, "Did you mean 'u_back'?"),
        ({"output.keep": "u,,mean"}, "is no field or series"),
        ({"output.keep": "u", "output.field": "false"}, "output.field is false"),
    ],
)
def test_refusals(diff1d, changes, message):
    assert message in diff1d.call("run", diff1d.write(PAIR | changes), status=2)
