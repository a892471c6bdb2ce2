"""A run resumes from its checkpoint, whatever its file stores of the fields."""

import shutil
import signal
import time

import h5py
import numpy as np
import pytest
from harness import close, read, same_rows

pytestmark = pytest.mark.writer

ROD = {
    "grid.length": 1,
    "grid.points": 41,
    "material.diffusivity": 0.1,
    "left.value": 1,
    "time.end": 2,
    "output.interval": 0.25,
}
TRAP = {"material.source": "w - u", "material.w.source": "u - w"}
SOLVERS = {
    "explicit": {"time.dt": 1e-3},
    "exponential": {},
    "implicit": {"material.diffusivity": "0.1 * exp(u)"},
    "coupled": TRAP,
}
PARTIAL = {
    "stride": {"output.stride": 3},
    "single": {"output.precision": "single"},
    "no field": {"output.field": "false"},
}


def cut(diff1d, rows):
    """Leaves the result as a kill after that many rows would."""
    diff1d.result.rename(diff1d.part)
    with h5py.File(diff1d.part, "r+") as file:
        file["time"][rows:] = np.nan
        file["mean"][rows:] = 99


@pytest.mark.parametrize("stored", PARTIAL)
@pytest.mark.parametrize("solver", SOLVERS)
def test_part_of_the_field_is_enough(diff1d, solver, stored):
    settings = ROD | SOLVERS[solver] | PARTIAL[stored]
    expected = diff1d.solve(settings)
    cut(diff1d, 4)
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), expected)

    diff1d.solve(settings, "time.end=1")
    diff1d.call("resume", diff1d.result, "time.end=2")
    same_rows(read(diff1d.result), expected)


def test_a_damaged_checkpoint_counts_as_absent(diff1d):
    expected = diff1d.solve(ROD | TRAP)
    diff1d.solve(ROD | TRAP, "time.end=1")
    with h5py.File(diff1d.result, "r+") as file:
        file["restart/checkpoints"][20::7] = 12345
    diff1d.call("resume", diff1d.result, "time.end=2")
    same_rows(read(diff1d.result), expected)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_large_checkpoint_has_a_file_of_its_own_while_the_run_lasts(diff1d):
    settings = ROD | TRAP | {"run.device": "cpu"} | {"grid.points": 70001, "output.field": "false"}
    settings |= {"output.interval": 0.004, "run.verify": "false", "run.threads": 1}
    settings |= {"time.dt": 0.004}
    checkpoint = diff1d.result.with_name(".case.h5.ckpt")
    process = diff1d.start(
        "run", diff1d.write(settings), "time.end=200"
    )  # Minutes, on any machine.
    while not checkpoint.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    time.sleep(0.2)
    process.kill()
    process.wait()
    end = f"time.end={np.nanmax(read(diff1d.part)['time']) + 0.1:.3f}"
    diff1d.call("resume", diff1d.part, end)
    assert not checkpoint.exists()
    same_rows(read(diff1d.result), diff1d.solve(settings, end))


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_event_is_found_after_a_stop_before_the_second_row(diff1d, solver):
    expected = diff1d.solve(ROD | SOLVERS[solver] | {"events.warm": "mean > 0.3"})
    assert 0.25 < expected["warm"] < 2
    cut(diff1d, 1)
    with h5py.File(diff1d.part, "r+") as file:
        file["warm"][()] = np.nan
    diff1d.call("resume", diff1d.part)
    same_rows(read(diff1d.result), {"u": expected["u"]})
    close(read(diff1d.result)["warm"], expected["warm"], 0)


@pytest.mark.parametrize("solver", ["explicit", "implicit"])
def test_a_resume_with_until_is_in_place_and_a_stop_erases_no_event(diff1d, solver):
    events = {"events.warm": "mean > 0.3", "events.hot": "mean > 0.45", "time.until": "hot"}
    expected = diff1d.solve(ROD | SOLVERS[solver] | events)
    cut(diff1d, 2)
    inode = diff1d.part.stat().st_ino
    before = shutil.copy(diff1d.part, diff1d.folder / "before.h5")
    process = diff1d.start("resume", diff1d.part, env={"FAULT_DELAY": 700})
    assert "resuming" in process.stderr.readline()
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert diff1d.part.stat().st_ino == inode
    for event in "warm", "hot":
        close(read(diff1d.part)[event], read(before)[event], 0)
    diff1d.call("resume", diff1d.part)
    close(read(diff1d.result)["hot"], expected["hot"], 0)
    same_rows(read(diff1d.result), {"u": expected["u"], "time": expected["time"]})
