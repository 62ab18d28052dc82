"""A recording of each format version opens whole, with the figures that it had when it was made."""

import re
import shutil

import pytest
from harness import SOURCE


def test_each_version_has_a_recording():
    model = (SOURCE / "result/model.h").read_text()
    newest = int(re.search(r"#define EBS_FORMAT_VERSION (\d+)", model)[1])
    kept = {path.name for path in (SOURCE / "tests/formats").iterdir()}
    assert kept == {f"v{version}.ebs" for version in range(1, newest + 1)}


def test_version_1(ebs, folder):
    """`napper 20 | cat` in a PID namespace. napper measured 1.197385 s in `nap`."""
    shutil.copy(SOURCE / "tests/formats/v1.ebs", folder)
    info = ebs.info()
    assert (info["format_version"], info["complete"], info["warnings"]) == (1, True, [])
    assert (info["host"], info["job"], info["rank"]) == ("example", "7", 0)
    assert info["started"] == "2026-12-25T19:26:17.554+02:00"
    assert (info["samples"], info["complete_stacks"], len(info["notices"])) == (194, 190, 1)
    faults = info["events"][1]
    assert (faults["name"], faults["estimated"], faults["counted"]) == ("page-faults", 246, 250)

    rows = {(row["function"], row["event"]): row for row in ebs.json("report", "--no-inline")}
    assert rows["work", "cpu-clock"]["self"] == 99066533
    assert rows["main", "cpu-clock"]["total"] == 102913777
    assert ("work", "faults_per_ns") in rows
    waits = ebs.shares("--event", "off-cpu", "--no-inline", column="total")
    assert waits["nap"] == 1196209200

    (napper,) = ebs.json("threads", "--thread", "napper")
    assert (napper["thread"], napper["parent_thread"], napper["switches"]) == ("10.1", "7.1", 47)
    assert napper["cpu_s"] == pytest.approx(0.1040074, abs=1e-9)
    (wait,) = ebs.json("switches", "--thread", "cat", "--min-off", "1s")
    assert (wait["reason"], wait["woken_by_tid"]) == ("synchronization", 10)


def test_version_2(ebs, folder):
    """`critical 0.03 0.08 0.02` on a busy machine. It measured 0.652 s from start to end."""
    shutil.copy(SOURCE / "tests/formats/v2.ebs", folder)
    info = ebs.info()
    assert (info["format_version"], info["complete"], info["warnings"]) == (2, True, [])
    assert (info["host"], info["samples"], info["complete_stacks"]) == ("example", 69, 69)
    assert ebs.shares("--no-inline", column="self")["compute"] == 80433677

    path = ebs.shares("--event", "critical-path", "--no-inline", column="self")
    assert (path["compute"], path["[waiting for a timer]"]) == (78970576, 50360900)
    (worker,) = ebs.json("threads", "--thread", "worker")
    assert (worker["parent_thread"], worker["switches"]) == ("32018.1", 49)
