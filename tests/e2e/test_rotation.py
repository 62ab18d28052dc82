"""The folder of --rotate reads as one recording."""

import ctypes
import os
import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from harness import IS_ROOT, Ebs, needs_root

IN_OPEN = 0x20
SETUP_SIZE = struct.Struct("<12x4xI28x")
COMMANDS = [
    "report --tree top-down",
    "report --event off-cpu --by thread",
    "report --event critical-path",
    "threads",
    "regions",
    "timeline",
    "switches",
    "waits",
]


@pytest.fixture(scope="module")
def recorded(programs):
    """Some thirty parts, with a stall at 1.5 s that spans three of them."""
    with tempfile.TemporaryDirectory(prefix="ebs-test-") as name:
        ebs = Ebs(programs, Path(name))
        stacks = ["--switch-stacks"] * IS_ROOT
        ebs("run", "--rotate", "100ms", *stacks, "-o", "night", ebs.workload("stall"), 3, 1.5)
        yield ebs.folder / "night"


@pytest.fixture
def parts(recorded, folder):
    shutil.copytree(recorded, folder / "night")
    return sorted((folder / "night").iterdir())


def join(parts, path):
    """By docs/format.md."""
    start = SETUP_SIZE.size + SETUP_SIZE.unpack_from(parts[0].read_bytes())[0]
    path.write_bytes(b"".join(p.read_bytes()[start if i else 0 :] for i, p in enumerate(parts)))


def rows(ebs, *arguments):
    return [row | {"file": None, "cpu_since_start_s": None} for row in ebs.json(*arguments)]


def test_each_period_is_a_whole_result_and_together_they_are_the_run(ebs, parts):
    each = [ebs.info(part) for part in parts]
    whole = ebs.info("night")
    assert 15 <= len(parts) == whole["files"] <= whole["sampling_end_s"] * 10 + 2
    assert all(info["complete"] and not info["warnings"] for info in [*each, whole])
    assert {info["stop_reason"] for info in each[:-1]} == {"rotation"}
    assert whole["stop_reason"] == "application-exit" and len(whole["windows"]) == 1
    for earlier, later in zip(each, each[1:]):
        assert later["sampling_start_s"] == earlier["sampling_end_s"]
    assert sum(info["samples"] for info in each) == whole["samples"]
    assert sum(row["samples"] for row in ebs.json("report", "night")) == whole["samples"]
    assert len(ebs.json("threads", "night")) == 4
    assert ebs.json("regions", "night")[0]["longest_s"] > 0.15


@pytest.mark.parametrize("command", COMMANDS)
def test_a_folder_reads_as_one_file_would(ebs, folder, parts, command):
    join(parts, folder / "one.ebs")
    expected = rows(ebs, *command.split(), "one.ebs")
    assert expected and rows(ebs, *command.split(), "night") == expected
    assert rows(ebs, *command.split(), *reversed(parts), parts[0]) == expected


def test_the_other_commands_take_a_folder_too(ebs, folder, parts):
    assert "answer" in ebs("annotate", "--function", "answer", "night").stdout
    assert "answer" in [row["function"] for row in ebs.json("diff", "night", "night")]
    assert "main;answer" in ebs("export", "--format", "folded", "-o", "-", "night").stdout
    for name in ("a.html", "a.svg", "a.db", "a.pftrace", "a.pb.gz"):
        ebs("export", "--from", "2s", "-o", name, "night")
        assert (folder / name).stat().st_size


def files_opened(folder, action):
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(folder), IN_OPEN) >= 0
        action()
        data, names = events.read(1 << 20), set()
    while data:
        size = struct.unpack_from("12xI", data)[0]
        names.add(data[16 : 16 + size].rstrip(b"\0"))
        data = data[16 + size :]
    return names - {b""}


def test_a_time_of_day_opens_only_the_files_that_it_needs(ebs, folder, parts):
    join(parts, folder / "one.ebs")
    moment = ebs.json("timeline", "--from", "2.2s", "night")[0]["timestamp"].partition("T")[2][:12]
    question = ("report", "--at", moment, "--interval", "100ms")
    expected = rows(ebs, *question, "one.ebs")
    assert expected and rows(ebs, *question, "night") == expected
    opened = files_opened(folder / "night", lambda: ebs(*question, "night"))
    assert 3 <= len(opened) <= 11


@needs_root
def test_a_range_inside_a_stall_names_who_ended_it(ebs, parts):
    wait = ebs.json("switches", "--reason", "lock", "--sort", "length", "night")[0]
    end_s = wait["time_s"] + wait["off_s"] - wait["runnable_s"]
    inside = ("--from", f"{end_s - 0.1:.6f}", "--to", f"{end_s - 0.09:.6f}")
    (row,) = [row for row in ebs.json("waits", *inside, "night") if row["function"] == "look_up"]
    assert row["waker_function"] == "compact_table" and row["total_s"] == pytest.approx(0.01)


def test_a_time_outside_gives_the_range_of_the_whole_folder(ebs, parts):
    for part in parts[:5]:
        part.unlink()
    info = ebs.info("night")
    span = f"from {info['sampling_start_s']:.3f}s to {info['sampling_end_s']:.3f}s"
    for filters in (("--at", "1h"), ("--to", "10ms"), ("--from", "1s", "--to", "1h")):
        assert span in ebs("report", *filters, "night", status=2).stderr
    assert ebs.json("report", "--from", "-1h", "night") == ebs.json("report", "night")
    assert "like -5s" in ebs("report", "--from", "-soon", "night", status=2).stderr


@pytest.mark.parametrize("harm", ["removed", "emptied", "cut"])
def test_a_bad_file_costs_only_its_own_period(ebs, parts, harm):
    whole, own = ebs.info("night")["samples"], ebs.info(parts[8])["samples"]
    data = parts[8].read_bytes()
    parts[8].unlink()
    if harm != "removed":
        parts[8].write_bytes(data[: len(data) - 50] if harm == "cut" else b"")
    assert f"a hole before night/{parts[9].name}" in ebs("report", "night").stderr
    assert whole - own <= sum(row["samples"] for row in ebs.json("report", "night")) <= whole
    name = ebs("info", "night", status=2).stderr.partition("such as ")[2].split("\n")[0]
    assert ebs.info(name)["files"] == (9 if harm == "cut" else 8)
    assert ebs.json("switches", "--from", "2.5s", "night")


def test_ranks_that_share_a_folder_stay_apart(ebs):
    for rank in (0, 1):
        env = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2"}
        ebs("run", "--rotate", "100ms", "-o", "job", ebs.workload("stall"), 0.4, env=env)
    assert sorted(row["rank"] for row in ebs.json("report", "--by", "rank", "job")) == [0, 1]
    assert "2 results" in ebs("report", "job").stdout
    assert [row["rank"] for row in ebs.json("report", "--by", "rank", "--from", "-0.2", "job")] == [
        1
    ]


def test_many_files_need_few_descriptors(ebs, folder, parts):
    expected = ebs.json("report", "night")
    assert ebs.json("report", "night", prefix=("prlimit", "--nofile=24")) == expected
