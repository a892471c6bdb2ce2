"""Pictures and CSV."""

import base64
import csv
import io
import re
import signal
import struct
import xml.etree.ElementTree as tree
import zlib

import h5py
import numpy as np
import pytest
from harness import BUILD, ROOT, SLAB, close, has_reader, read

SVG = "{http://www.w3.org/2000/svg}"
SWEEP = SLAB | {"sweep.a": "linspace(0, 100, 101)", "initial.u": "a", "output.snapshots": 2}

draws = pytest.mark.skipif(not (BUILD / "diff1d-cairo.so").exists(), reason="built without cairo")


def table(diff1d, *arguments):
    header, *rows = csv.reader(io.StringIO(diff1d.call("export", *arguments)))
    return dict(
        zip(header, np.array([[float(cell) for cell in row] for row in rows]).T, strict=True)
    )


@pytest.mark.parametrize("precision", ["double", "single"])
def test_csv_keeps_every_digit(diff1d, precision):
    settings = SLAB | {
        "initial.u": "sin(x) * 10^(x / 3 - 20)",
        "probes.é": 3.3,
        "left.value": 1 / 3,
    }
    data = diff1d.solve(settings | {"run.precision": precision, "grid.points": 101})
    series = table(diff1d, diff1d.result)
    assert list(series)[:2] == ["time", "min"] and list(series)[-2:] == ["u_é", "flux_é"]
    assert all(np.array_equal(values, data[name]) for name, values in series.items())
    assert list(table(diff1d, diff1d.result, "total", "time", "max")) == ["time", "total", "max"]
    profiles = table(diff1d, diff1d.result, "u")
    assert np.array_equal(profiles["u"], data["u"].ravel())
    assert np.array_equal(profiles["x"], np.tile(data["x"], len(data["time"])))
    assert np.array_equal(profiles["time"], np.repeat(data["time"], 101))


def test_csv_of_a_sweep(diff1d):
    moved = {"sweep.a": "linspace(1, 2, 5000)", "grid.points": 3, "grid.dx": "a", "time.steps": 2}
    data = diff1d.solve(SWEEP | moved)
    series = table(diff1d, diff1d.result, "mean")
    assert list(series) == ["time", "member", "a", "mean", "status"]
    assert np.array_equal(series["mean"], data["mean"].ravel())
    assert np.array_equal(series["a"], np.tile(data["a"], 3))
    profiles = table(diff1d, diff1d.result, "u")
    assert np.array_equal(profiles["u"], data["u"].ravel())
    assert np.array_equal(profiles["x"], np.tile(data["position"].ravel(), 3))


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["export", "output/case.h5", "meen"], "Did you mean 'mean'"),
        (["export", "output/case.h5", "u", "mean"], "by itself"),
        (["export", "output/case.h5", "restart/steps"], "no series"),
        (["export", "case.ini"], "not HDF5"),
        (["plot", "none.h5"], "No such file"),
        pytest.param(["plot", "output/case.h5", "-o", "a.jpg"], ".png or .svg", marks=draws),
        pytest.param(
            ["plot", "output/case.h5", "-o", "case.ini/a.png"], "cannot write", marks=draws
        ),
    ],
)
def test_refusals(diff1d, arguments, cause):
    diff1d.solve(SLAB)
    before = diff1d.files()
    assert cause in diff1d.call(*arguments, status=2)
    assert diff1d.files() == before


def test_a_full_disk_fails_an_export(diff1d):
    diff1d.solve(SLAB)
    with open("/dev/full", "w") as full:
        assert diff1d.start("export", diff1d.result, "u", stdout=full).wait() == 1


def picture(diff1d, path=None):
    diff1d.call("plot", path or diff1d.result, "-o", "a.svg")
    return tree.parse(diff1d.folder / "a.svg").getroot()


def texts(svg):
    return [element.text for element in svg.iter(SVG + "text")]


def vertices(svg, **attributes):
    """Of each path that has those attributes, as rows of x and y."""
    for path in svg.iter(SVG + "path"):
        style = ";".join(f"{name}:{value}" for name, value in path.items())
        if all(f"{name.replace('_', '-')}:{value}" in style for name, value in attributes.items()):
            yield np.array(re.findall(r"-?[\d.]+", path.get("d")), float).reshape(-1, 2)


def map_pixels(svg):
    """The space-time map, from the PNG within the SVG."""
    image = max(svg.iter(SVG + "image"), key=lambda image: int(image.get("width")))
    png = base64.b64decode(image.get("{http://www.w3.org/1999/xlink}href").split(",")[1])
    width, height = struct.unpack(">II", png[16:24])
    starts = [match.start() for match in re.finditer(b"IDAT", png)]
    packed = b"".join(
        png[at + 4 : at + 4 + int.from_bytes(png[at - 4 : at], "big")] for at in starts
    )
    lines = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(height, -1)
    rows = np.zeros((height + 1, width + 1, 3), int)
    for y, line in enumerate(lines, 1):
        for x, value in enumerate(line[1:].reshape(width, 3), 1):
            near = np.array([rows[y, x - 1], rows[y - 1, x], rows[y - 1, x - 1]])
            paeth = (
                near[np.abs(near[0] + near[1] - near[2] - near).argmin(0), range(3)]
                if line[0] == 4
                else 0
            )
            rows[y, x] = (
                value + [0, near[0], near[1], (near[0] + near[1]) // 2, paeth][line[0]]
            ) % 256
    return rows[1:, 1:]


@draws
@pytest.mark.parametrize("name", ["classic", "wall", "permeation", "front", "uncertainty"])
def test_the_examples_are_drawn(diff1d, name):
    diff1d.call(ROOT / f"configs/{name}.ini", "-o", diff1d.result)
    assert "wrote" in diff1d.call("plot", diff1d.result)
    png = diff1d.result.with_suffix(".png").read_bytes()
    width, height = struct.unpack(">II", png[16:24])
    assert png[1:4] == b"PNG" and 1000 < width <= 1920 and 600 < height <= 1080
    labels = texts(picture(diff1d))
    assert {"Profiles", "brick", "wool", "x (m)", "u (degC)", "outside"} < set(
        labels
    ) or name != "wall"
    assert len(labels) > 40 and not any("nan" in label or "inf" in label for label in labels)


@draws
@pytest.mark.unsanitized
@pytest.mark.slow
def test_a_peak_of_one_point_shows_in_bounded_memory(diff1d):
    wide = {"grid.points": 6e6, "initial.u": "(x == 4500001) - (x == 7)", "time.dt": 1e-9}
    diff1d.solve(SLAB | wide | {"output.snapshots": 8})
    assert diff1d.peak_bytes("plot", diff1d.result)[0] < 0.3 * diff1d.result.stat().st_size
    svg = picture(diff1d)
    profile = next(vertices(svg, stroke_width=1.3))
    across, up = ((axis - axis.min()) / np.ptp(axis) for axis in profile.T * [[1], [-1]])
    close([across[up.argmax()], across[up.argmin()], np.median(up)], [0.75, 0, 0.5], 1e-3)
    lightness = map_pixels(svg).sum(axis=2)
    close(lightness.argmax(axis=1), 0.75 * lightness.shape[1], 1)
    close(lightness.argmin(axis=1), 0, 0)


@draws
def test_a_sweep_has_its_median_and_band(diff1d):
    diff1d.solve(SWEEP | {"initial.u": "a^2", "output.field": "false", "probes.p": 1})
    svg = picture(diff1d)
    band, median = next(vertices(svg, fill_opacity=0.22)), next(vertices(svg, stroke_width=1.3))
    place = (band[:, 1].max() - median[:, 1]) / np.ptp(band[:, 1])
    close(place, (50**2 - 5**2) / (95**2 - 5**2), 1e-3)


@draws
def test_names_stay_text(diff1d):
    unit = "<script>&'µ\\\"</text>"
    layers = {"grid.points": None, "layer.é.thickness": 50, "layer.b.thickness": 50}
    diff1d.solve(SLAB | layers, f"units.u={unit}", "units.x=\x01\udcff")
    assert {f"u ({unit})", "é", "x (?ÿ)"} < set(texts(picture(diff1d)))
    diff1d.call("plot", diff1d.result)


@draws
@pytest.mark.parametrize("u", ["0", "7", "1e305 * sin(x)", "1e-310 * x", "300 + 1e-13 * x"])
def test_any_range_can_be_drawn(diff1d, u):
    diff1d.solve(SLAB | {"initial.u": u, "left.flux": 0, "output.spacing": "log", "time.start": 5})
    labels = texts(picture(diff1d))
    assert len(labels) > 30 and not any("nan" in label or "inf" in label for label in labels)


@draws
def test_an_unfinished_file_shows_its_whole_rows(diff1d):
    process = diff1d.start("run", diff1d.write(SLAB | {"time.steps": 1e12, "output.every": 1e11}))
    diff1d.wait_for_rows(process, 1)
    assert any("unfinished" in text for text in texts(picture(diff1d, diff1d.part)))
    process.send_signal(signal.SIGKILL)
    process.wait()
    with h5py.File(diff1d.part, "r+") as file:
        file["mean"][1] = 123  # As if the kill had come before the row's time.
    assert table(diff1d, diff1d.result)["mean"].tolist() == [read(diff1d.part)["mean"][0]]


@draws
def test_a_small_signal_on_a_large_offset_shows(diff1d):
    probes = {f"probes.depth_{i}0cm": i for i in range(1, 6)}
    diff1d.solve(SLAB | probes | {"initial.u": "101325 + x / 1e4", "time.start": 1.7e9})
    labels = set(texts(picture(diff1d)))
    assert {"u -101325", "t -1700000000", "0.010", "depth_10cm", "depth_50cm"} < labels


@draws
def test_failed_members_are_counted(diff1d):
    diff1d.call(diff1d.write(SWEEP | {"material.source": "(a > 97) * 1e308"}), status=1)
    assert any("101 members; 3 failed" in text for text in texts(picture(diff1d)))


def test_export_to_a_file(diff1d):
    diff1d.solve(SLAB)
    target = diff1d.folder / "new/a.csv"
    diff1d.call("export", diff1d.result, "u", "-o", target)
    written = target.read_text()
    assert written == diff1d.call("export", diff1d.result, "u")
    diff1d.call("export", diff1d.result, "absent", "-o", target, status=2)
    assert "a name for a result" in diff1d.call(
        "export", diff1d.result, "-o", diff1d.result, status=2
    )
    assert target.read_text() == written and len(read(diff1d.result)["time"]) == 101
    assert "No space" in diff1d.call("export", diff1d.result, "-o", "/dev/full", status=1)


@pytest.mark.parametrize("units", [{}, {"units.time": "s", "units.x": "m"}])
def test_the_recipe_for_paraview(diff1d, units):
    reader = pytest.importorskip("vtkmodules.vtkIONetCDF").vtkNetCDFCFReader()
    data = diff1d.solve(SLAB | units)
    reader.SetFileName(str(diff1d.result))
    reader.UpdateMetaData()
    reader.SetDimensions("(x)")
    reader.UpdateTimeStep(data["time"][7])
    values = reader.GetOutput().GetPointData().GetArray("u")
    assert [values.GetValue(i) for i in range(values.GetNumberOfValues())] == list(data["u"][7])


@draws
def test_few_members_have_a_line_each(diff1d):
    diff1d.solve(SWEEP | {"sweep.a": "1, 2, 4"})
    svg = picture(diff1d)
    assert {"a = 1", "a = 2", "a = 4"} <= set(texts(svg))
    heights = [line[0, 1] for line in vertices(svg, stroke_width=1.3)][:3]
    close((heights[1] - heights[0]) / (heights[2] - heights[0]), 1 / 3, 1e-3)


@draws
def test_two_parameters_make_a_map(diff1d):
    lists = {"sweep.a": "1, 2, 3", "sweep.b": "linspace(4, 40, 10)", "initial.u": "a + b"}
    diff1d.solve(SWEEP | lists)
    svg = picture(diff1d)
    assert {"a", "b", "40", "mean, at the last time"} <= set(texts(svg))
    green = np.asarray(map_pixels(svg), int)[..., 1]
    assert green.shape == (3, 10) and np.all(np.diff(green[::-1].T.ravel()) > 0)


@draws
@pytest.mark.slow
def test_one_member_is_drawn_as_its_own_run(diff1d):
    settings = SLAB | {"parameters.a": 3, "grid.dx": "a", "events.e": "t > a", "initial.u": "x^a"}
    diff1d.solve(settings)
    alone = picture(diff1d)
    assert "holds no sweep" in diff1d.call("plot", diff1d.result, "--member", 0, status=2)
    diff1d.solve(settings | {"sweep.a": "1, 2, 3"})
    diff1d.call("plot", diff1d.result, "--member", 2, "-o", "m.svg")
    member = tree.parse(diff1d.folder / "m.svg").getroot()
    assert texts(member)[0].endswith("member 2: a = 3") and texts(member)[1:] == texts(alone)[1:]
    assert np.array_equal(map_pixels(member), map_pixels(alone))
    for number in (3, -1, "1x"):
        assert "from 0 to 2" in diff1d.call("plot", diff1d.result, "--member", number, status=2)


@draws
@pytest.mark.parametrize(
    "unit, end, name",
    [
        ("s", 90, "t (s)"),
        ("s", 3600, "t (min)"),
        ("s", 86400, "t (h)"),
        ("s", 1e6, "t (days)"),
        ("a", 3600, "t (a)"),
    ],
)
def test_seconds_are_shown_in_larger_units(diff1d, unit, end, name):
    diff1d.solve(SLAB | {"time.dt": None, "time.steps": None, "time.end": end, "units.time": unit})
    assert name in texts(picture(diff1d))


@draws
def test_a_dated_table_gives_dates(diff1d):
    (diff1d.folder / "f.csv").write_text("2032-02-26 06:00,1\n2032-03-05 06:00,2\n")
    times = {"time.dt": None, "time.steps": None, "time.end": 5 * 86400}
    diff1d.solve(SLAB | times | {"table.f.file": "f.csv", "left.value": "f(t)"})
    (diff1d.folder / "f.csv").unlink()
    assert {"date, from 2032-02-26", "29 Feb", "01 Mar"} <= set(texts(picture(diff1d)))


@draws
def test_a_thin_layer_stays_visible(diff1d):
    layers = {"layer.foil.thickness": 1e-5, "layer.foil.points": 3, "layer.foil.initial": 1}
    layers |= {"layer.foil.diffusivity": 0, "layer.wall.thickness": 1, "layer.wall.points": 101}
    diff1d.solve(layers | {"material.diffusivity": 1, "time.end": 1})
    svg = picture(diff1d)
    row = np.asarray(map_pixels(svg))[0]
    assert "foil" in texts(svg) and np.all(row == row[0], axis=-1).mean() > 0.03


@draws
@pytest.mark.parametrize("far, has_mean", [(0, True), (1000, False)])
def test_the_mean_does_not_squeeze_the_probes(diff1d, far, has_mean):
    diff1d.solve(SLAB | {"initial.u": f"if(x > 80, {far}, 0)", "left.value": 1, "probes.p": 2})
    assert ("mean" in texts(picture(diff1d))) == has_mean


def named(diff1d, *arguments):
    diff1d.call("plot", diff1d.result, "-o", "a.svg", *arguments)
    return tree.parse(diff1d.folder / "a.svg").getroot()


def unit_range(values):
    return (values - values.min()) / np.ptp(values)


CYCLE = SLAB | {"series.a": "2 + cos(t / 3)", "series.b": "exp(3 * sin(t / 3))", "units.b": "V"}


@draws
@pytest.mark.parametrize("log", ["", "x", "y", "xy"])
def test_one_series_against_another(diff1d, log):
    data = diff1d.solve(CYCLE | {"output.snapshots": 20})
    svg = named(diff1d, "b", "--against", "a", *(["--log", log] if log else []))
    (line,) = vertices(svg, stroke_width=1.3)
    for drawn, name, axis in zip(line.T * [[1], [-1]], "ab", "xy", strict=True):
        close(
            unit_range(drawn), unit_range(np.log(data[name]) if axis in log else data[name]), 1e-3
        )
    assert {"a", "b (V)"} < set(texts(svg)) and "Profiles" not in texts(svg)


@draws
def test_a_line_is_broken_where_points_are_left_out(diff1d):
    diff1d.solve(SLAB | {"series.s": "cos(t / 3)", "output.snapshots": 100})
    for arguments, pieces in (([], 1), (["--log", "y"], 2)):
        paths = named(diff1d, "s", *arguments).iter(f"{SVG}path")
        (line,) = [
            path for path in paths if "1.3" in path.get("stroke-width", path.get("style", ""))
        ]
        assert line.get("d").count("M") == pieces


@draws
def test_one_member_is_drawn_with_its_own_times(diff1d):
    diff1d.solve(
        SWEEP | {"sweep.a": "1, 800", "time.dt": None, "time.steps": None, "time.end": "a"}
    )
    assert "800" in texts(named(diff1d, "u", "--member", "1"))


@draws
def test_a_member_that_fails_at_once_has_an_axis_of_time(diff1d):
    settings = {"sweep.a": "0.01, 5000", "grid.length": 1, "grid.points": 11, "initial.u": 1}
    settings |= {"material.diffusivity": 1, "material.source": "a * u^2", "time.end": "1 + a"}
    diff1d.call(diff1d.write(settings), "-o", diff1d.result, status=1)
    assert "t" in texts(named(diff1d, "u", "--member", "1"))


@draws
def test_a_named_series_keeps_a_peak_among_many_rows(diff1d):
    diff1d.solve(
        SLAB
        | {
            "time.steps": 50000,
            "output.every": 1,
            "output.keep": "s",
            "series.s": "abs(t - 7000.2) < 0.1",
        }
    )
    (line,) = vertices(named(diff1d, "s"), stroke_width=1.3)
    assert len(line) <= 4000
    close(unit_range(line[:, 0])[line[:, 1].argmin()], 0.7, 1e-3)


@draws
def test_a_second_unit_has_a_second_axis(diff1d):
    diff1d.solve(CYCLE | {"series.b": "1000 * exp(sin(t / 3))", "units.a": "K"})
    svg = named(diff1d, "a", "b")
    assert {"a (K)", "b (V)"} < set(texts(svg))
    heights = [np.ptp(line[:, 1]) for line in vertices(svg, stroke_width=1.3)]
    close(heights[0], heights[1], 1e-3)


@draws
def test_a_part_of_the_run_fills_the_picture(diff1d):
    rising = SLAB | {"series.s": "t^2", "time.dt": None, "time.steps": None, "time.end": 100}
    times = np.linspace(80, 100, 21)
    for output, window in [
        ({"output.interval": 1}, ["--from", "80", "--to", "100"]),
        ({"output.times": "linspace(80, 100, 21)"}, []),
    ]:
        diff1d.solve(rising | output)
        (line,) = vertices(named(diff1d, "s", *window), stroke_width=1.3)
        drawn = np.interp(unit_range(times), unit_range(line[:, 0]), unit_range(-line[:, 1]))
        close(drawn, unit_range(times**2), 2e-3)


@draws
@pytest.mark.fit
def test_a_fitted_line_is_smooth_between_few_measurements(diff1d):
    (diff1d.folder / "few.csv").write_text("".join(f"{t},{np.exp(-t)}\n" for t in (0, 1, 2, 4)))
    settings = {"grid.length": 1, "material.diffusivity": 1, "material.source": "-k * u"}
    settings |= {"initial.u": 1, "time.end": 4, "fit.k": 0.5}
    settings |= {"data.few.file": "few.csv", "data.few.series": "mean"}
    diff1d.call("fit", diff1d.write(settings), "-o", diff1d.result)
    (line,) = vertices(named(diff1d, "few"), stroke_width=1.3)
    assert len(line) > 20
    close(unit_range(-line[:, 1]), unit_range(np.exp(-4 * unit_range(line[:, 0]))), 2e-3)


@draws
def test_named_fields_members_and_results(diff1d):
    diff1d.solve(SLAB)
    assert len(list(vertices(named(diff1d, "u"), stroke_width=1.3))) == 11
    few = SWEEP | {"sweep.a": "1, 2, 4", "results.r": "mean^2", "results.s": "mean"}
    diff1d.solve(few | {"time.dt": None, "time.steps": None, "time.end": "a"})
    lines = list(vertices(named(diff1d, "mean"), stroke_width=1.3))
    close([np.ptp(line[:, 0]) / np.ptp(lines[-1][:, 0]) for line in lines], [0.25, 0.5, 1], 1e-3)
    assert {"a = 1", "a = 4"} < set(texts(named(diff1d, "u")))
    assert len(list(vertices(named(diff1d, "mean", "--member", "1"), stroke_width=1.3))) == 1
    dots = next(vertices(named(diff1d, "r", "--against", "s"), stroke_width=6))[::2]
    close(unit_range(-dots[:, 1]), [0, 0.2, 1], 1e-3)
    diff1d.solve(SWEEP)
    assert next(vertices(named(diff1d, "mean"), fill_opacity=0.22)).size > 0


@draws
@pytest.mark.fit
def test_a_fit_has_error_bars_and_a_curve_its_band(diff1d):
    cases = ROOT / "tests/data/fitting"
    diff1d.call("fit", cases / "depth_profile.ini", "-o", diff1d.result)
    for svg in (named(diff1d, "depth", "--log", "y"), picture(diff1d)):
        assert next(vertices(svg, stroke_opacity=0.7)).shape == (80, 2)
        assert {"measured", "fitted"} < set(texts(svg))
    diff1d.call("fit", cases / "unknown_flux.ini", "-f", "-o", diff1d.result)
    for svg in (named(diff1d, "q"), picture(diff1d)):
        assert len(next(vertices(svg, fill_opacity=0.22))) > 100
        assert {"q, with its 95% band", "t"} < set(texts(svg))


@draws
@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["meen"], "Did you mean 'mean'"),
        (["u", "mean"], "a picture of its own"),
        (["mean", "--against", "u"], "cannot be drawn against"),
        (["r"], "nothing to be drawn against"),
        (["--log", "y"], "goes with the names"),
        (["--from", "1"], "goes with the names"),
        (["mean", "--to", "noon"], "take numbers"),
        (["mean", "--from", "1e9"], "within --from and --to"),
        (["mean", "--log", "z"], "x, y or xy"),
        (["below", "--log", "y"], "no positive values"),
    ],
)
def test_what_cannot_be_drawn(diff1d, arguments, cause):
    diff1d.solve(SLAB | {"results.r": "mean", "series.below": "-1 - t"})
    assert cause in diff1d.call("plot", diff1d.result, *arguments, status=2)


@draws
def test_the_usual_picture_leaves_out_flat_lines_and_fits_a_screen(diff1d):
    diff1d.solve(SLAB | {"series.level": "2 + 0 * t", "series.rises": "t"})
    labels = texts(picture(diff1d))
    assert "rises" in labels and "level" not in labels and "mean" not in labels
    diff1d.solve(SLAB | {f"state.s{i}.rate": i + 1 for i in range(16)})
    svg = picture(diff1d)
    assert "panels left out" in texts(svg)[0] and svg.get("viewBox") == "0 0 1290 870"


@pytest.mark.skipif(not has_reader("h5netcdf"), reason="needs xarray and h5netcdf")
@pytest.mark.parametrize(
    "settings",
    [SLAB, SWEEP, SWEEP | {"sweep.a": None, "sweep.file": "members.csv"}],
    ids=["run", "sweep", "listed"],
)
def test_a_result_that_xarray_has_saved_again(diff1d, settings):
    import xarray

    (diff1d.folder / "members.csv").write_text("a\n1\n3\n")
    diff1d.solve(settings)
    with xarray.open_dataset(diff1d.result, engine="h5netcdf") as dataset:
        dataset.to_netcdf(diff1d.folder / "all.h5", engine="h5netcdf")
        dataset.drop_vars("u").to_netcdf(diff1d.folder / "part.h5", engine="h5netcdf")
    for names in ([], ["u"]):
        assert diff1d.call("export", "all.h5", *names) == diff1d.call(
            "export", diff1d.result, *names
        )
    for arguments in (["resume", "all.h5", "time.end=99"], ["export", "part.h5"]):
        assert "saved again by another program" in diff1d.call(*arguments, status=2)
