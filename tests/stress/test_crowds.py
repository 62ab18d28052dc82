"""Very many processes and threads."""

import resource
import time

import pytest
from harness import CPUS, finish
from storms import EVERY_FAULT, await_ready, await_recording, check_faults, end_storm
from storms import with_and_without_copies

FEW_FILES = ("prlimit", "--nofile=1024:")


def check_all_are_listed(ebs, info, count):
    threads = ebs.json("threads")
    assert len({row["thread"] for row in threads}) == len(threads) <= count + 1
    lost = sum(gap["records"] for gap in info["gaps"] if gap["kind"] == "mappings")
    assert len(threads) + lost >= count


@with_and_without_copies
def test_10000_short_processes(any_ebs, sessions, options):
    truth = end_storm(sessions.launch(any_ebs, options, "processes", 10000))
    assert truth["started"] == 10000
    check_all_are_listed(any_ebs, check_faults(any_ebs, truth, options), 10001)


def test_5000_live_threads_with_1024_open_files(any_ebs, sessions):
    truth = end_storm(sessions.launch(any_ebs, EVERY_FAULT, "threads", 5000, FEW_FILES))
    assert (truth["started"], truth["open_files"]) == (5000, 1024)
    check_all_are_listed(any_ebs, check_faults(any_ebs, truth), 5001)


def test_calibration_among_5000_live_threads(any_ebs, sessions):
    options = ("--events", "page-faults")
    truth = end_storm(sessions.launch(any_ebs, options, "threads", 5000, FEW_FILES))
    assert (truth["started"], truth["open_files"]) == (5000, 1024)
    info = any_ebs.info()
    (event,) = info["events"]
    assert info["complete"] and event["counted"] >= truth["faults"]
    assert sum(any_ebs.shares(column="self").values()) == event["estimated"] > 0
    # Each thread drops its unfinished period, and ebs must own up to it.
    assert event["unsampled"] == max(event["counted"] - event["estimated"], 0)
    is_off = abs(event["estimated"] - event["counted"]) > 0.1 * event["counted"]
    assert is_off == any("disagree" in notice for notice in info["notices"])
    check_all_are_listed(any_ebs, info, 5001)


def attach(ebs, sessions, storm, prefix=(), options=EVERY_FAULT):
    await_ready(storm)
    return sessions.spawn(ebs, *prefix, ebs.path, "run", *options, "--pid", storm.pid)


def test_attaching_to_more_threads_than_open_files(any_ebs, sessions):
    # Three descriptors for each thread on each CPU, and some to spare.
    count = min(5000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // (4 * len(CPUS)))
    storm = sessions.spawn(any_ebs, any_ebs.workload("storm"), "threads", count)
    run = attach(any_ebs, sessions, storm, FEW_FILES)
    await_recording(run, any_ebs.folder / "r000.ebs")
    truth = end_storm(storm)
    finish(run)
    check_all_are_listed(any_ebs, check_faults(any_ebs, truth), count + 1)


def test_attaching_past_the_hard_limit_is_refused(user_ebs, sessions):
    storm = sessions.spawn(user_ebs, user_ebs.workload("storm"), "threads", 1000)
    run = attach(user_ebs, sessions, storm, ("prlimit", "--nofile=1024"))
    assert "ulimit" in finish(run, 125).stderr
    assert end_storm(storm)["started"] == 1000
    assert not list(user_ebs.folder.iterdir())


@pytest.mark.parametrize("chains", [1, 16])
@with_and_without_copies
def test_attaching_during_a_thread_storm(any_ebs, sessions, chains, options):
    """A chain that ebs missed would stay unseen for good, and one that it reached twice would have
    its faults twice."""
    storm = sessions.spawn(any_ebs, any_ebs.workload("storm"), "churn", chains)
    run = attach(any_ebs, sessions, storm, options=options)
    await_recording(run, any_ebs.folder / "r000.ebs")
    storm.stdin.write("x")
    storm.stdin.flush()
    time.sleep(1)
    truth = end_storm(storm)
    finish(run)
    assert truth["faults"] > 0
    info = check_faults(any_ebs, truth, options)
    assert info["samples"] + info["lost_samples"] > truth["faults"] / 2
    rows = any_ebs.json("report", "--by", "thread,function")
    assert max(row["samples"] for row in rows if row["function"] == "take_faults") < 2 * 4
