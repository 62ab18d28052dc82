"""What ebs writes: who owns it, what it replaces, and what is said when it cannot be written."""

import os
import stat
import subprocess

import pytest
from harness import NOBODY, finish, needs_root

SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


@needs_root
def test_all_that_is_written_under_sudo_is_the_callers_and_private(ebs, user_ebs):
    for command in (
        "run -- true",
        "run -o named.ebs -- true",
        "export r000.ebs -o run.sqlite",
        "view r000.ebs --no-open",
        "calibrate --events cpu-clock --output-dir new/deep/ -- true",
    ):
        ebs(*command.split(), env=SUDO, umask=0)
    written = {str(path.relative_to(ebs.folder)): path.stat() for path in ebs.folder.rglob("*")}
    assert len(written) == 7
    for name, status in written.items():
        mode = 0o700 if stat.S_ISDIR(status.st_mode) else 0o600
        assert (name, status.st_uid, status.st_gid) == (name, NOBODY, NOBODY)
        assert (name, stat.S_IMODE(status.st_mode)) == (name, mode)
    assert user_ebs.info("r000.ebs")["complete"]


@needs_root
@pytest.mark.parametrize("caller", ["", "nobody", "-1", "4294967295"])
def test_a_caller_that_is_no_user_gets_nothing(ebs, caller):
    ebs("run", "--", "true", env={"SUDO_UID": caller})
    assert (ebs.folder / "r000.ebs").stat().st_uid == 0


def test_runs_that_share_a_name_each_keep_a_result(ebs):
    (ebs.folder / "out.ebs").write_text("earlier")
    command = ("run", "-o", "out.ebs", "--", "sh", "-c", "echo up; read x; true")
    runs = [ebs.start(*command, f"run{n}", stdin=subprocess.PIPE) for n in range(3)]
    for run in runs:
        run.stdout.readline()
    names = set()
    for n, run in enumerate(runs):
        said = finish(run).stderr
        name = said.split("wrote ")[1].split(";")[0]
        assert f"run{n}" in ebs("info", name).stdout
        assert ("another run is writing out.ebs" in said) == (name != "out.ebs")
        names.add(name)
    assert names == {"out.ebs", "out-2.ebs", "out-3.ebs"}
    assert (ebs.folder / "out.ebs.old").read_text() == "earlier"


def test_calibrate_keeps_an_edited_copy(ebs):
    command = ("calibrate", "--events", "cpu-clock", "--", "true")
    copy = ebs.folder / "calibrated" / "activity.xml"
    ebs(*command, umask=0o022, env={"SUDO_UID": ""})
    assert stat.S_IMODE(copy.stat().st_mode) == 0o644
    assert "kept" not in ebs(*command).stderr and os.listdir(copy.parent) == [copy.name]
    edited = copy.read_text() + "<!-- mine -->\n"
    copy.write_text(edited)
    assert "kept as calibrated/activity.xml.old" in ebs(*command).stderr
    assert copy.with_suffix(".xml.old").read_text() == edited and "mine" not in copy.read_text()


@pytest.mark.parametrize(
    "command",
    [
        "timeline",
        "threads",
        "switches --format csv",
        "report --format json",
        "info",
        "diff a.ebs a.ebs",
        "export --format folded",
        "export --format html",
        "export --format pprof",
        "export --format perfetto",
        "report --help",
    ],
)
def test_a_full_disk_is_named_as_the_cause(ebs, command):
    ebs.make_result("a.ebs")
    with open("/dev/full", "w") as full:
        said = ebs(*command.split(), stdout=full, status=1).stderr
    assert said.count("cannot write") == 1 and "No space left on device" in said


@pytest.mark.unsanitized
def test_running_out_of_memory_is_an_error(ebs):
    ebs.make_result("a.ebs", "--samples", 100000)
    failures = 0
    for mib in range(2, 66, 2):
        limit = ("prlimit", f"--data={mib << 20}")
        if ebs("--version", prefix=limit, status=None).returncode:
            continue
        done = ebs("export", "a.ebs", "-o", "a.html", prefix=limit, status=None)
        if done.returncode == 0:
            break
        assert done.returncode == 1 and "memory" in done.stderr, done.stderr
        assert os.listdir(ebs.folder) == ["a.ebs"]
        failures += 1
    assert failures
