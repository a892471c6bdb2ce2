"""The files of every release open whole, finish, resume and extend."""

import csv
import io
import re
import shutil

import h5py
import numpy as np
import pytest
from harness import BUILD, ROOT, close, opens_everywhere, read

DATA = ROOT / "tests/data"
OVERFLOW = DATA / "release_1/overflow.h5"
FILES = sorted(set(DATA.glob("release_*/*.h5*")) - {OVERFLOW})
PARTS = [path for path in FILES if path.suffix == ".part"]

# As a part of a dataset's largest value. Runs that take other steps differ by their errors in time,
# which are up to 100 times the default time.tolerance.
AGREEMENT = 1e-4
# Release 1.0 took D(u) at the middle of an interval, and not its mean, which shows on nine points.
AGREEMENT_OF = {DATA / "release_1/implicit": 5e-3}
ROUNDING = 1e-12  # For datasets that are 0 but for it. The files' values are of order 1.


def name_of(path):
    return path.name.split(".")[0]


def each(paths, *, but=()):
    chosen = [path for path in paths if name_of(path) not in but]
    assert {path.parent.name for path in chosen} == {"release_1", "release_2"}
    return pytest.mark.parametrize("path", chosen, ids=lambda path: str(path.relative_to(DATA)))


def axes_of(path):
    """The names of the axes of each dataset of the root."""
    with h5py.File(path) as file:
        return {
            name: tuple(axis[0].name[1:] if len(axis) else name for axis in item.dims)
            for name, item in file.items()
            if isinstance(item, h5py.Dataset)
        }


def whole(path):
    """The datasets of the root and of /fit, without the rows that are not complete."""
    with h5py.File(path) as file:
        rows = int(np.isfinite(file["time"][:]).sum())
        data = {
            name: file[name][:rows] if "time" in axes else file[name][...]
            for name, axes in axes_of(path).items()
        }
        names = []
        if "fit" in file:
            file["fit"].visit(lambda name: names.append(f"fit/{name}"))
        return data | {n: file[n][...] for n in names if isinstance(file[n], h5py.Dataset)}


def events_of(path):
    section = re.search(r"^\[events\]\n([^[]*)", read(path)["config"], re.M)
    return re.findall(r"^(\w+) =", section[1], re.M) if section else []


def exit_status(path):
    return int(name_of(path) == "failed_member")


def place(diff1d, path):
    diff1d.result.parent.mkdir()
    return shutil.copy(path, diff1d.part if path.suffix == ".part" else diff1d.result)


def same_bits(got, expected, name):
    """NaN has many bit patterns, and they count as one."""
    got, expected = np.broadcast_arrays(np.float64(got), np.float64(expected))
    assert got.size > 0 and np.array_equal(got, expected, equal_nan=True), name


def keeps_the_old(result, path, but=()):
    """Rows and all else stay to the bit. Events after the last row are the caller's to check."""
    old, new, axes, events = whole(path), whole(result), axes_of(path), events_of(path)
    for name, values in old.items():
        if name in events:
            happened = values <= old["time"][-1]
            assert new[name][happened].tobytes() == values[happened].tobytes(), name
        elif name not in but:
            kept = new[name][: len(values)] if "time" in axes.get(name, ()) else new[name]
            assert kept.shape == values.shape and kept.tobytes() == values.tobytes(), name


def agrees(got, expected, path):
    """In every dataset of the root, with NaN in the same places."""
    agreement = AGREEMENT_OF.get(path.with_name(name_of(path)), AGREEMENT)
    for name, values in expected.items():
        if not name.startswith("fit/"):
            assert got[name].shape == values.shape, name
            missing = np.isnan(values)
            assert np.array_equal(np.isnan(got[name]), missing), name
            wanted = np.where(missing, 0, values)
            allowed = agreement * np.abs(wanted).max() + ROUNDING
            assert np.abs(np.where(missing, 0, got[name]) - wanted).max() <= allowed, name


def agrees_with_a_fresh_run(diff1d, path):
    """Of the result's own config, with the inputs found beside the released file."""
    result = read(diff1d.result)
    config = result["config"].replace("/start.h5", "/chosen_steps.h5")
    config = re.sub(r"^file = .*/", lambda _: f"file = {path.parent}/", config, flags=re.M)
    diff1d.call("run", diff1d.write(config), "-o", "fresh.h5", status=exit_status(path))
    fresh = whole(diff1d.folder / "fresh.h5")
    agrees(fresh, whole(diff1d.result), path)
    if result["method"] == "explicit":
        assert result["u"].tobytes() == fresh["u"].tobytes()


def exported(diff1d, path, *names):
    header, *rows = csv.reader(io.StringIO(diff1d.call("export", path, *names)))
    return dict(zip(header, np.array(rows).T, strict=True))


@each(FILES)
def test_export_gives_every_dataset(diff1d, path):
    data, axes = whole(path), axes_of(path)
    fields = [name for name in axes if {"time", "x"} <= set(axes[name])]
    series = [name for name in axes if "x" not in axes[name]]
    if "position" in axes:  # The column x has each member's own.
        data["x"], axes["x"] = data["position"], axes.pop("position")
    given = set()
    for names, last_axis in ((fields, ["x"]), (series, [])):
        table_axes = [axis for axis in ("time", "member", *last_axis) if axis in data]
        shape = [data[axis].shape[-1] for axis in table_axes]
        for name, column in exported(diff1d, path, *names).items():
            spread = tuple(slice(None) if axis in axes[name] else None for axis in table_axes)
            same_bits(column.astype(float).reshape(shape), data[name][spread], name)
            given.add(name)
    assert given == set(axes)


@pytest.mark.parametrize("name", ["fit.h5", "fit.h5.part"])
def test_export_gives_the_data_of_a_fit(diff1d, name):
    path = DATA / "release_2" / name
    table = exported(diff1d, path)
    for column in ("argument", "measured", "fitted", "residual"):
        same_bits(table[column].astype(float), whole(path)[f"fit/weight/{column}"], column)


@pytest.mark.skipif(not (BUILD / "diff1d-cairo.so").exists(), reason="built without cairo")
@each(FILES)
def test_plot(diff1d, path):
    diff1d.call("plot", path, "-o", "a.svg")
    picture = (diff1d.folder / "a.svg").read_text()
    assert "<path" in picture and "<text" in picture and picture.endswith("</svg>\n")


@each(PARTS)
def test_finish_keeps_all_rows(diff1d, path):
    diff1d.call("finish", place(diff1d, path))
    keeps_the_old(diff1d.result, path)
    old, new = whole(path), read(diff1d.result)
    assert len(new["time"]) == len(old["time"]) > 1 and not diff1d.part.exists()
    for event in events_of(path):
        assert np.array_equal(np.isfinite(new[event]), old[event] <= old["time"][-1])
    opens_everywhere(diff1d.result)


@each(PARTS, but=["stride"])
def test_resume(diff1d, path):
    diff1d.call("resume", place(diff1d, path), status=exit_status(path))
    keeps_the_old(diff1d.result, path)
    resumed, released = whole(diff1d.result), whole(path.with_suffix(""))
    assert len(resumed["time"]) > len(whole(path)["time"])
    agrees(resumed, released, path)
    u = np.nan_to_num(released["u"])
    close(np.nan_to_num(resumed["u"]), u, AGREEMENT * np.ptp(u))
    if read(path)["method"] == "explicit":
        keeps_the_old(diff1d.result, path.with_suffix(""), but=["flux_p"])  # It rounds otherwise.
    agrees_with_a_fresh_run(diff1d, path)


@each(FILES, but=["stride", "steady", "until"])
def test_extension(diff1d, path):
    end = 1.5 * read(path.with_name(name_of(path) + ".h5"))["time"][-1]
    diff1d.call("resume", place(diff1d, path), f"time.end={end}", status=exit_status(path))
    keeps_the_old(diff1d.result, path)
    close(read(diff1d.result)["time"][-1], end, ROUNDING * end)
    agrees_with_a_fresh_run(diff1d, path)


@pytest.mark.parametrize("name, cause", [("steady", "steady state"), ("until", "at the event")])
def test_a_file_that_has_no_later_end(diff1d, name, cause):
    path = DATA / f"release_2/{name}.h5"
    assert cause in diff1d.call("resume", place(diff1d, path), "time.end=9", status=2)
    assert diff1d.result.read_bytes() == path.read_bytes()
    agrees_with_a_fresh_run(diff1d, path)


def test_a_file_with_an_overflowed_mean_is_not_called_damaged(diff1d):
    shutil.copy(OVERFLOW, diff1d.folder)
    assert diff1d.call("export", "overflow.h5", "mean").splitlines()[1:] == ["0,inf", "0.2,inf"]
    message = diff1d.call("resume", "overflow.h5", "time.steps=2", status=1)
    assert "too large for double precision" in message
