"""The Python package with dicts, pandas, xarray, matplotlib and other processes."""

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


@pytest.mark.fit
def test_a_fit_is_drawn_with_its_error_bars(package, pyplot):
    data = (TIMES, uptake(TIMES) + noise(50), np.full(50, 0.02))
    found = package.fit(ini(UPTAKE), {"data.mass": data})
    axes = found.plot().axes[0]
    assert axes.containers[0].has_yerr
    close(axes.lines[-1].get_ydata(), found["fit/mass/fitted"], 0)
