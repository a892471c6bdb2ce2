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
from harness import BUILD, ROOT, SLAB, close, read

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
    assert png[1:4] == b"PNG" and struct.unpack(">II", png[16:24]) == (1720, 1180)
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
    assert {"u -101325", "t -1700000000", "0.010", "depth_50cm", "mean"} < labels


@draws
def test_failed_members_are_counted(diff1d):
    diff1d.call(diff1d.write(SWEEP | {"material.source": "(a > 97) * 1e308"}), status=1)
    assert any("101 members; 3 failed" in text for text in texts(picture(diff1d)))
