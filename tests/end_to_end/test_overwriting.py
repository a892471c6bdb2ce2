"""Without --force, no command overwrites an input, or a file that is not its own kind of output."""

import base64
import os
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, SLAB, ini, read

draws = pytest.mark.skipif(not (BUILD / "diff1d-cairo.so").exists(), reason="built without cairo")

ROD = SLAB | {"output.snapshots": 2}
OUTPUTS = [
    ("export", "a.csv"),
    pytest.param("plot", "a.png", marks=draws),
    pytest.param("plot", "a.svg", marks=draws),
]
MEASUREMENTS = "time,mean\n0,0.5\n10,0.51\n20,0.52\n"  # At the result's times, under its names.
FOREIGN = {
    "a.csv": MEASUREMENTS.encode(),
    "a.svg": b'<svg xmlns="http://www.w3.org/2000/svg"/>\n',
    "a.png": base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    ),
}
FIT = {"fit.D": 1, "material.diffusivity": "D", "left.value": 1, "time.method": "implicit"}


def refused(diff1d, *arguments):
    """The message of a command that must leave every file as it is."""
    before = diff1d.files()
    message = diff1d.call(*arguments, status=2)
    assert diff1d.files() == before
    return message


def linked(path, link):
    """A name for the file: its own, or that of a new link."""
    if not link:
        return path
    link(path, path.with_stem("link"))
    return path.with_stem("link")


LINKS = pytest.mark.parametrize("link", [None, os.symlink, os.link], ids=["name", "soft", "hard"])


@LINKS
@pytest.mark.parametrize("command, name", OUTPUTS)
def test_a_foreign_file_needs_force(diff1d, command, name, link):
    diff1d.solve(ROD)
    (diff1d.folder / name).write_bytes(FOREIGN[name])
    target = linked(diff1d.folder / name, link)
    assert "--force" in refused(diff1d, command, diff1d.result, "-o", target)
    diff1d.call(command, diff1d.result, "-o", target, "--force")
    diff1d.call(command, diff1d.result, "-o", "new" + name)
    assert target.read_bytes() == (diff1d.folder / ("new" + name)).read_bytes()


def test_export_spares_the_config_and_other_results(diff1d):
    diff1d.solve(ROD)
    shutil.copy(diff1d.result, diff1d.folder / "result.nc")
    for name in ("case.ini", "result.nc"):
        assert "--force" in refused(diff1d, "export", diff1d.result, "-o", name)
    assert "for a result" in refused(diff1d, "export", "result.nc", "-o", "result.nc", "--force")


@draws
def test_the_default_picture_and_the_other_kind_of_output(diff1d):
    diff1d.solve(ROD)
    diff1d.call("export", diff1d.result, "-o", "output/case.png")
    assert "--force" in refused(diff1d, "plot", diff1d.result)
    diff1d.call("plot", diff1d.result, "--force")
    assert "--force" in refused(diff1d, "export", diff1d.result, "-o", "output/case.png")


@pytest.mark.parametrize("env", [{}, {"FAULT_NO_XATTR": 1}], ids=["attribute", "hidden file"])
@pytest.mark.parametrize("through_link", [False, True])
@pytest.mark.parametrize("command, name", OUTPUTS)
def test_an_output_is_replaced_until_it_is_edited(diff1d, command, name, through_link, env):
    target = diff1d.folder / name
    if through_link:
        target.symlink_to("real")
    versions = set()
    for value in (2, 3):
        diff1d.solve(ROD | {"left.value": value})
        diff1d.call(command, diff1d.result, "-o", target, env=env)
        versions.add(target.read_bytes())
    assert len(versions) == 2 and target.is_symlink() == through_link
    with target.open("ab") as file:
        file.write(b"a note\n")
    assert "--force" in refused(diff1d, command, diff1d.result, "-o", target)


@pytest.mark.parametrize("keeps_stamp", [True, False])
@pytest.mark.parametrize("more", [{}, {"sweep.a": "1, 2", "left.value": "a"}], ids=["run", "sweep"])
def test_an_export_gives_way_to_other_series(diff1d, more, keeps_stamp):
    diff1d.solve(ROD | more)
    target = diff1d.folder / "a.csv"
    for names in ([], ["mean"], ["u"], ["max", "min"], []):
        diff1d.call("export", diff1d.result, *names, "-o", target)
        printed = diff1d.call("export", diff1d.result, *names)
        assert target.read_text() == printed
        if not keeps_stamp:
            target.unlink()
            target.write_text(printed)


def test_a_part_of_an_export_is_not_one(diff1d):
    diff1d.solve(ROD)
    lines = diff1d.call("export", diff1d.result).splitlines(keepends=True)
    (diff1d.folder / "a.csv").write_text("".join(lines[:-1]))
    assert "--force" in refused(diff1d, "export", diff1d.result, "-o", "a.csv")


@pytest.mark.parametrize("command, name", OUTPUTS)
def test_an_empty_file_and_a_copy_are_replaced(diff1d, command, name):
    diff1d.solve(ROD)
    target = diff1d.folder / name
    target.touch()
    diff1d.call(command, diff1d.result, "-o", target)
    copy = shutil.copyfile(target, target.with_stem("copy"))
    diff1d.call(command, diff1d.result, "-o", copy)
    assert copy.read_bytes() == target.read_bytes() != b""


@LINKS
@pytest.mark.parametrize(
    "command, reads",
    [
        ("run", {"table.f.file": "a.csv", "left.value": "f(t)"}),
        ("run", {"sweep.file": "a.csv", "left.value": "a"}),
        pytest.param(
            "fit", FIT | {"data.m.file": "a.csv", "data.m.series": "mean"}, marks=pytest.mark.fit
        ),
    ],
    ids=["table", "sweep", "data"],
)
def test_an_export_that_became_an_input_needs_force(diff1d, command, reads, link):
    diff1d.solve(ROD | {"left.value": 1, "time.method": "implicit"})
    diff1d.call("export", diff1d.result, "mean", "-o", "a.csv")
    if "sweep.file" in reads:  # Parameters cannot have the names of series.
        (diff1d.folder / "a.csv").write_text("a\n1\n2\n")
    diff1d.call(command, diff1d.write(ROD | reads), "--force")
    target = linked(diff1d.folder / "a.csv", link)
    assert "is an input of" in refused(diff1d, "export", diff1d.result, "-o", target)
    diff1d.call("export", diff1d.result, "-o", target, "--force")
    assert target.read_text() == diff1d.call("export", diff1d.result)


def test_pipes_and_devices(diff1d):
    diff1d.solve(ROD)
    printed = diff1d.call("export", diff1d.result)
    assert diff1d.call("export", diff1d.result, "-q", "-o", "/dev/stdout") == printed
    assert diff1d.call("export", diff1d.result, "-q", "-o", "/dev/null") == ""

    os.mkfifo(diff1d.folder / "pipe")
    process = diff1d.start("export", diff1d.result, "-o", "pipe")
    reader = subprocess.run(["cat", diff1d.folder / "pipe"], capture_output=True, timeout=60)
    diff1d.end(process, 0)
    assert reader.stdout.decode() == printed

    log = diff1d.folder / "log"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        assert diff1d.start("export", diff1d.result, "-o", "/dev/stdout", stdout=stream).wait() == 0
    assert log.read_text() == "earlier\n" + printed


@pytest.mark.parametrize("command", ["run", pytest.param("fit", marks=pytest.mark.fit)])
@pytest.mark.parametrize("name", ["config", "table", "data"])
def test_a_result_never_replaces_what_defines_it(diff1d, command, name):
    settings = ROD | FIT | {"table.f.file": "table", "right.value": "f(t)"}
    settings |= {"data.m.file": "data", "data.m.series": "mean"}
    inputs = {"config": ini(settings), "table": MEASUREMENTS, "data": MEASUREMENTS}
    for file, text in inputs.items():
        (diff1d.folder / file).write_text(text)
    os.symlink(name, diff1d.folder / "soft.h5")
    os.link(diff1d.folder / name, diff1d.folder / "hard.h5")
    os.link(diff1d.folder / name, diff1d.folder / "stopped.h5.part")
    for result in (name, "soft.h5", "hard.h5", "stopped.h5"):
        assert "an input of this run" in refused(diff1d, command, "config", "-o", result, "-f")


@pytest.mark.parametrize("start", ["start.h5", "start.h5.part"])
def test_a_result_replaces_its_start_only_with_force(diff1d, start):
    first = diff1d.solve(ROD)
    diff1d.result.rename(diff1d.folder / start)
    config = diff1d.write(ROD | {"initial.u": None, "initial.file": start})
    assert "--force" in refused(diff1d, "run", config, "-o", "start.h5")
    diff1d.call("run", config, "-o", "start.h5", "--force")
    assert read(diff1d.folder / "start.h5")["u"][0].tobytes() == first["u"][-1].tobytes()


@pytest.mark.parametrize("command", ["resume", "finish"])
def test_a_moved_part_file_spares_a_foreign_file(diff1d, command):
    diff1d.solve(ROD | {"material.source": "if(t > 25, 1e308 * u, 0)"})
    diff1d.call("resume", diff1d.result, "time.steps=200", status=1)
    diff1d.part.rename(diff1d.folder / "notes.part")
    (diff1d.folder / "notes").write_text(MEASUREMENTS)
    assert "--force" in refused(diff1d, command, "notes.part")
    diff1d.call("finish", "notes.part", "--force")
    assert len(read(diff1d.folder / "notes")["time"]) == 3


@pytest.mark.parametrize("command", ["run", "check", pytest.param("fit", marks=pytest.mark.fit)])
@pytest.mark.parametrize("name", ["res.csv", "res.CSV", "res.png"])
def test_a_result_cannot_be_named_as_another_format(diff1d, command, name):
    config = ROOT / "configs/sorption.ini"
    assert "'diff1d export'" in refused(diff1d, command, config, "-o", name, "--force")


def test_a_result_that_has_such_a_name_resumes(diff1d):
    diff1d.solve(ROD)
    diff1d.result.rename(diff1d.folder / "res.csv")
    diff1d.call("resume", "res.csv", "time.steps=200")
    assert len(read(diff1d.folder / "res.csv")["time"]) == 5


def test_other_commands_write_nothing(diff1d):
    config = diff1d.write(ROD | {"output.file": "notes", "output.overwrite": "true"})
    (diff1d.folder / "notes").write_text(MEASUREMENTS)
    before = diff1d.files()
    for arguments in (["check", config], ["converge", config], ["example", "wall"]):
        assert diff1d.call(*arguments)
    assert diff1d.files() == before
