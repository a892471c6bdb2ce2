"""The Python package with dicts, pandas, xarray, matplotlib and other processes."""

import datetime
import importlib
import multiprocessing
import pickle

import numpy as np
import pytest
from harness import close, ini, read, read_fit
from test_fit import TIMES, UPTAKE, noise, save, uptake
from test_python import SINE, TEXT, decay

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("error::UserWarning")]

NO_SINE = {"parameters.A": None}
RAMP = SINE | {"table.k.file": "k.csv", "material.diffusivity": "D * k(t)"}


@pytest.fixture(scope="module")
def package():
    return importlib.import_module("diff1d")


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    module = importlib.import_module("matplotlib.pyplot")
    yield module
    module.close("all")


def test_a_dict_is_a_config(package):
    layers = {"b": {"thickness": 0.4}, "a": {"thickness": np.float32(0.5), "diffusivity": "2 * D"}}
    config = {"parameters": {"D": 1}, "layer": layers, "material": {"diffusivity": "D"}}
    config |= {"left.value": 1, "right": {"value": 0, "flux": None}, "units": {"u": "# / m; s"}}
    config |= {"time": {"method": "steady"}, "table": {"f": ([0, 1], [0, 3])}, "series.s": "f(0.5)"}
    result = package.Model(config).solve({"right": {"value": -1}}, D=2, x=[0.4])
    close(result["inflow_left"], 2 / (0.4 / 2 + 0.5 / 4), 1e-9)
    close(result["u"], 1 - 2 * 0.2 / 0.325, 1e-9)
    close(result["s"], 1.5, 1e-12)
    for bad, words in [
        ({"length": 1}, "needs a section"),
        ({"a.b": "1\n[c]"}, "cannot be written"),
    ]:
        with pytest.raises(package.InputError, match=words):
            package.Model(bad)


def test_fields_at_given_positions(package):
    x = np.array([0.5, 0.123, 1])
    result = package.solve(TEXT, {"grid.points": None}, D=[1, 2], times=[0.1], x=x)
    close(result["u"][0], np.outer(decay([1, 2]), np.sin(np.pi * x)), 2e-4)
    close(result["x"], x, 0)
    shrinking = {"grid.length": "1 - t", "initial.u": "x", "right.value": "1 - t"}
    values = package.solve(TEXT, shrinking | NO_SINE, times=[0, 0.1], x=[0.5, 0.95])["u"]
    close(values.ravel()[:3], [0.5, 0.95, 0.5], 1e-5)
    assert np.isnan(values[1, 1])


@pytest.mark.parametrize("config", ["a.ini", ini(RAMP)], ids=["path", "text"])
def test_a_model_keeps_its_folder_and_its_text(package, tmp_path, monkeypatch, config):
    for name, slope in (("here", 4), ("there", 8)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "k.csv").write_text(f"0,0\n0.1,{slope}\n")
    (tmp_path / "here/a.ini").write_text(ini(RAMP))
    monkeypatch.chdir(tmp_path / "here")
    model = package.Model(config)
    (tmp_path / "here/a.ini").unlink()
    monkeypatch.chdir(tmp_path / "there")
    for each in (model, pickle.loads(pickle.dumps(model))):
        close(each.solve({"time.end": 0.1})["u_middle"][-1], decay(2), 1e-4)


def solve_some(model, diffusivity):
    return model.solve(D=diffusivity * np.linspace(1, 2, 50))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes_solve_after_this_one(package, method):
    model = package.Model(TEXT, {"run.threads": 2, "run.device": "cpu"})
    solve_some(model, 1)
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.starmap_async(solve_some, [(model, 1), (model, 3)]).get(200)
    close([result["u_middle"][-1, 0] for result in results], decay([1, 3]), 1e-4)


def test_series_data_arrays_and_ranges_are_arrays(package, pandas):
    xarray = pytest.importorskip("xarray")
    expected = package.solve(TEXT, {"output.times": [0.02, 0.04]}, D=[1, 2])["u"]
    for wrap in (pandas.Series, xarray.DataArray, pandas.Index):
        overrides = {"output.times": wrap([0.02, 0.04]), "time.end": xarray.DataArray(0.1)}
        close(package.solve(TEXT, overrides, D=wrap([1, 2]))["u"], expected, 0)
    close(package.solve(TEXT, {"sweep.D": range(1, 3)}, times=[0.02])["u"], expected[1], 1e-12)
    last = package.solve(TEXT).to_xarray()["u"][-1]
    for start in (last, last.to_series()):
        result = package.solve(TEXT, {"initial.u": start, "grid.points": None} | NO_SINE)
        close(result["u_middle"][-1], decay(2), 1e-4)
    dates = pandas.to_datetime(["2030-01-01 00:00:00", "2030-01-01 00:00:01"])
    frame = pandas.DataFrame({"t": [0, 0.1], "k": [0, 4]})
    for table in (
        frame,
        frame.set_index("t"),
        frame.set_index("t")["k"],
        pandas.Series([0, 40], dates),
    ):
        close(package.solve(ini(RAMP), {"table.k": table})["u_middle"][-1], decay(2), 1e-4)


@pytest.mark.fit
def test_measurements_in_place_of_a_file(package, diff1d, pandas):
    measured = uptake(TIMES) + noise(50)
    deviations = 0.02 + 0.02 * TIMES
    save(diff1d, "mass", TIMES, measured, deviations)
    path = diff1d.folder / diff1d.write(UPTAKE)
    frame = pandas.DataFrame({"sd": deviations, "t": TIMES, "mass, in %": measured})
    plain, weighted = package.fit(path), package.fit(path, {"data.mass.columns": [1, 2, 3]})
    for expected, overrides in [
        (plain, {"data.mass": (TIMES, measured)}),
        (plain, {"data.mass": pandas.Series(measured, TIMES)}),
        (plain, {"data.mass": frame[["t", "mass, in %"]]}),
        (weighted, {"data.mass": (TIMES, measured, deviations)}),
        (weighted, {"data.mass": frame, "data.mass.columns": 't, "mass, in %", sd'}),
    ]:
        assert package.fit(path, {"data.mass.file": "none"} | overrides).errors == expected.errors
    found = package.fit(path, {"data.mass": (TIMES, measured), "results.r": "2 * D"})
    assert found.results == {"r": 2 * found.parameters["D"]}
    found.save(diff1d.folder / "fit.h5")
    assert read_fit(diff1d.folder / "fit.h5")["D"] == found.parameters["D"]


@pytest.mark.parametrize(
    "overrides, parameters",
    [
        ({}, {"D": 2}),
        ({"sweep.A": [1, 2]}, {"D": np.array([0.3, 1, 2])}),
        ({"initial.u": np.linspace(0, 1, 201) ** 2} | NO_SINE, {}),
        ({"initial.u": ([0, 0.3, 1], [0, 1, 0])} | NO_SINE, {}),
        ({"table.k": ([0, 1], [1, 4]), "material.diffusivity": "D * k(t)"}, {}),
    ],
)
def test_a_saved_result_is_a_result_file(package, diff1d, overrides, parameters):
    model = package.Model(TEXT)
    result = model.solve(overrides, **parameters)
    model.solve(D=9)
    path = diff1d.folder / "run #1.h5"
    pickle.loads(pickle.dumps(result)).save(path)
    data = read(path)
    for name, values in result.items():
        close(data[name], values, 1e-9 * np.abs(values).max())
    with pytest.raises(package.InputError, match="exists"):
        result.save(path)
    result.save(path, force=True)
    diff1d.call("resume", path, "time.end=0.2")
    assert "mean" in diff1d.call("export", path)


def test_a_file_that_changes_is_read_again_and_is_not_saved_with_an_older_result(package, diff1d):
    table = diff1d.folder / "k.csv"
    table.write_text("0,1\n1,1\n")
    (diff1d.folder / "ramp.ini").write_text(ini(RAMP))
    model = package.Model(diff1d.folder / "ramp.ini")
    old = model.solve(D=1)
    table.write_text("0,2.0\n1,2.0\n")
    new = model.solve(D=1)
    close(new["u_middle"][-1], decay(2), 1e-4)
    with pytest.raises(package.InputError, match=r"k\.csv has changed"):
        old.save(diff1d.folder / "run.h5")
    new.save(diff1d.folder / "run.h5")
    close(read(diff1d.folder / "run.h5")["u"], new["u"], 1e-12)


def test_a_restart_keeps_both_sides_of_a_partition(package, diff1d):
    layers = {"a": {"thickness": 1}, "b": {"thickness": 1, "partition": 5}}
    config = {"layer": layers, "grid.dx": 0.025, "material.diffusivity": 1, "time.end": 1}
    first = package.solve(config | {"initial.u": "exp(-x)"})
    for start in (first["u"][-1], (first["x"], first["u"][-1])):
        second = package.solve(config, {"initial.u": start})
        second.save(diff1d.result, force=True)
        close(second["u"][0], first["u"][-1], 1e-12)
        close(read(diff1d.result)["u"][0], first["u"][-1], 1e-12)


def value_at(package, argument, table, **keys):
    overrides = {f"table.f.{key}": value for key, value in (keys | {"beyond": "hold"}).items()}
    return package.solve(TEXT, {"table.f": table, "results.v": f"f({argument})"} | overrides)["v"]


def test_arrays_are_read_as_a_file_is(package, pandas):
    minutes = [datetime.timedelta(minutes=count) for count in (5, 10, 20)]
    assert value_at(package, 600, (minutes, [5, 6, 7])) == 6
    assert value_at(package, 1, pandas.Series([5, 6, 7], dtype="Float64")) == 6
    assert value_at(package, 5, pandas.DataFrame(np.array([[10, 6], [20, 7]]))) == 6
    frame = pandas.DataFrame({'t, "s"': [0, 2], "#": [0, 0], "T, C": [5, 7]})
    assert value_at(package, 1, frame, columns=['t, "s"', "T, C"]) == 6
    assert value_at(package, 1, frame, columns=[1, '"T, C"']) == 6
    spike = pandas.DataFrame({"I": [500, 20, 10, 5], "V": [5, 6, 7, 8], "T": [2, 2, 2, 2]})
    assert value_at(package, 2, spike, columns="row, 2") == 6
    with_gap = pandas.DataFrame({"v": pandas.array([5, None, 6, 8], "Float64")})
    for argument, table, keys in [
        (1, ([0, 1, 2], [5, -9999, 7]), {"missing": -9999}),
        (1, pandas.Series([5, np.nan, 7]), {}),
        (3, with_gap, {"columns": "row, v"}),
    ]:
        with pytest.warns(package.Diff1dWarning, match="1 row with a gap"):
            assert value_at(package, argument, table, **keys) == 6


def test_a_list_of_rows_is_refused(package):
    with pytest.raises(package.InputError, match="list of rows"):
        value_at(package, 1, [(0, 5), (10, 6)])


def test_a_span_of_time_is_in_seconds(package):
    span = np.timedelta64(10**8, "ns")
    assert package.solve(TEXT, {"time.end": span})["time"][-1] == 0.1
    assert package.solve(TEXT, {"output.times": span * np.arange(2)})["time"][-1] == 0.1


def test_a_file_overrides_a_models_arrays_and_paths_stay_paths(package, diff1d, monkeypatch):
    (diff1d.folder / "f.csv").write_text("0,9\n1,9\n")
    model = package.Model(TEXT, {"table.f": ([0, 1], [1, 1]), "results.v": "f(1)"})
    result = model.solve({"table.f.file": diff1d.folder / "f.csv"})
    monkeypatch.setenv("HOME", str(diff1d.folder))
    result.save('~/2" pipe.h5')
    assert read(diff1d.folder / '2" pipe.h5')["v"] == result["v"] == 9


def test_members_that_end_apart_show_their_last_profiles(package, pyplot):
    result = package.solve(TEXT, {"events.half": "max < 0.7", "time.until": "half"}, D=[1, 2])
    for line in result.plot("u").axes[0].lines:
        assert 0.69 < line.get_ydata().max() < 0.73


def test_derivatives_are_returned(package):
    result = package.solve(TEXT, {"output.derivatives": "D"})
    close(result["u_middle_by_D"][-1], -0.1 * np.pi**2 * decay(1), 1e-4)


def test_plots(package, pyplot):
    result = package.solve(TEXT, {"units.time": "s", "units.u": "K"})
    axes = result.plot("inflow_left").axes[0]
    close(axes.lines[0].get_xydata(), np.column_stack([result["time"], result["inflow_left"]]), 0)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("time (s)", "inflow_left")
    left, right = result.plot("inflow_left", "mean").axes
    assert (left.get_ylabel(), right.get_ylabel()) == ("inflow_left", "mean (K)")
    assert len(result.plot().axes[0].lines) == 11
    few = package.solve(TEXT, {"results.last": "mean"}, D=[1, 2])
    axes = few.plot("mean", against="u_middle", log="xy").axes[0]
    close(axes.lines[1].get_xdata(), few["u_middle"][:, 1], 0)
    assert axes.get_legend_handles_labels()[1] == ["D = 1", "D = 2"] and axes.get_xscale() == "log"
    close(few.plot("last").axes[0].lines[0].get_xdata(), [1, 2], 0)
    assert len(package.solve(TEXT, D=np.linspace(1, 2, 9)).plot("u").axes[0].collections) == 1
    for names, against in [(["meen"], None), (["u", "mean"], None), (["mean"], "u")]:
        with pytest.raises(package.InputError):
            result.plot(*names, against=against)


@pytest.mark.parametrize("times, first", [(None, 1), ([0, 0.05, 0.1], 1), ([0.05, 0.1], 0)])
def test_the_inflow_of_a_jump_at_the_start_is_not_drawn(package, pyplot, times, first):
    result = package.solve(TEXT, {"left.value": 1}, times=times)
    drawn = result.plot("inflow_left").axes[0].lines[0].get_ydata()
    close(drawn, result["inflow_left"][first:], 0)


@pytest.mark.fit
def test_a_fit_is_drawn_with_its_error_bars(package, pyplot):
    data = (TIMES, uptake(TIMES) + noise(50), np.full(50, 0.02))
    found = package.fit(ini(UPTAKE), {"data.mass": data, "units": {"time": "s", "u": "%"}})
    axes = found.plot().axes[0]
    assert axes.containers[0].has_yerr
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("time (s)", "mean (%)")
    across, fitted = axes.lines[-1].get_data()
    close(np.interp(TIMES, across, fitted), found["fit/mass/fitted"], 1e-4)
    assert len(across) > 2 * len(TIMES) and np.all(np.diff(across) >= 0)


@pytest.mark.fit
def test_a_set_with_its_own_parameters_is_not_mixed_with_the_best_run(package, pyplot):
    config = UPTAKE | {"parameters.wet": 1, "data.mass.parameters.wet": 2}
    config["left.value"] += " * wet"
    found = package.fit(ini(config), {"data.mass": (TIMES, uptake(TIMES) + noise(50))})
    close(found.plot().axes[0].lines[-1].get_ydata(), found["fit/mass/fitted"], 0)
