"""What can befall ebs itself in mid-run."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import CPUS, finish, needs_root, wait_until
from storms import EVERY_FAULT, await_ready, await_recording, check_faults, end_storm
from storms import WITH_COPIES, await_error, check_accounts, check_cut, with_and_without_copies


@pytest.mark.parametrize("stacks", ["auto", "none"])
def test_the_kernels_highest_rate(any_ebs, sessions, stacks):
    rate = min(100000, int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()))
    period = 10**9 // rate
    options = ("--events", "cpu-clock", "--sample-after", period, "--stacks", stacks)
    split = (any_ebs.workload("split"), 1, min(len(CPUS), 4))
    run = sessions.spawn(any_ebs, any_ebs.path, "run", *options, "--", *split)
    truth = json.loads(finish(run).stdout)
    info = any_ebs.info()
    (event,) = info["events"]
    assert info["complete"] and event["samples"] > 0
    assert event["counted"] > 0.9e9 * truth["cpu_s"]
    assert event["estimated"] == event["samples"] * period
    assert event["unsampled"] == max(event["counted"] - event["estimated"], 0)
    assert (event["samples"] + info["lost_samples"]) * period <= 1.01 * event["counted"]
    # A timer that cannot keep up skips its turn, so there is no sample to lose: ebs must say so.
    told = " ".join(info["notices"])
    assert ("disagree" in told) == (event["unsampled"] > 0.1 * event["counted"])
    assert ("kernel dropped" in told) == (event["lost"] > info["lost_samples"])
    assert ("throttled" in told) >= (event["throttles"] > 0)


@with_and_without_copies
def test_a_flood_of_samples(any_ebs, sessions, options):
    truth = end_storm(sessions.launch(any_ebs, options, "steady", 200000))
    check_faults(any_ebs, truth, options)


@pytest.mark.parametrize("ends_meanwhile", [False, True])
def test_stopped_for_5_seconds(any_ebs, sessions, ends_meanwhile):
    options = EVERY_FAULT if ends_meanwhile else WITH_COPIES
    run = sessions.launch(any_ebs, options, "steady", 300)
    await_ready(run)
    await_recording(run, any_ebs.folder / "r000.ebs")
    run.send_signal(signal.SIGSTOP)
    time.sleep(5)
    if ends_meanwhile:
        run.stdin.close()
        run.stdin = None
        truth = json.loads(run.stdout.readline())
        run.send_signal(signal.SIGCONT)
        finish(run)
    else:
        run.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        truth = end_storm(run)
    info = check_faults(any_ebs, truth, options)
    assert info["lost_samples"] > 0
    assert sum(gap["records"] for gap in info["gaps"]) == info["lost"]


KILLED_PERIOD = 3
KILLED_FAULTS_PER_MS = 3


def kill_and_check(ebs, run, path, seen_at):
    killed_at = time.monotonic()
    run.kill()
    output = finish(run, -signal.SIGKILL).stdout
    # Killed early, ebs has started nothing. A started application goes on to its end.
    assert output or not path.exists()
    assert not output or json.loads(output.splitlines()[-1])["faults"] > 0
    if not path.exists():
        return 0
    info = check_cut(ebs, path, KILLED_PERIOD)
    # The counter is read a moment after the rings; a batch that went missing would be 0.9 s.
    missing = info["events"][0]["unsampled"] - KILLED_PERIOD * info["lost_samples"]
    assert missing < 0.3 * KILLED_FAULTS_PER_MS * 1000
    if seen_at:
        assert info["sampling_end_s"] >= killed_at - seen_at - 2
    return info["samples"]


def test_killed_at_100_random_moments(ebs, sessions):
    """Half of the moments fall in or near the start-up."""
    moments = random.Random(7)
    options = ("--events", "page-faults", "--sample-after", KILLED_PERIOD, "--stacks", "fp")
    samples = 0
    for round_number in range(25):
        runs = []
        for index in range(4):
            path = ebs.folder / f"{round_number}-{index}.ebs"
            run = sessions.launch(ebs, (*options, "-o", path), "steady", KILLED_FAULTS_PER_MS)
            if index < 2:
                time.sleep(moments.uniform(0, 0.06))
                kill_and_check(ebs, run, path, None)
            else:
                await_recording(run, path)
                runs.append((run, path, time.monotonic()))
        for run in runs:
            time.sleep(moments.uniform(0, 2.5 if round_number % 5 == 0 else 0.5))
            samples += kill_and_check(ebs, *run)
        sessions.check_nothing_is_left()
    assert samples > 0
    assert [path.name for path in ebs.folder.iterdir() if path.suffix != ".ebs"] == []


def on_small_disk(ebs, prepare=":"):
    """A wrapper that runs its command with 64 KiB at disk/, and copies out what is left there."""
    if finish(ebs.spawn("unshare", "--mount", "true"), None).returncode:
        pytest.skip("cannot make a mount namespace")
    (ebs.folder / "disk").mkdir()
    (ebs.folder / "kept").mkdir()
    script = f"""mount -t tmpfs -o size=64k tmpfs disk || exit; {prepare}
        "$@"; status=$?; cp -a disk/. kept; exit $status"""
    return ("unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh")


@needs_root
def test_the_disk_fills_up(ebs, sessions):
    options = (*EVERY_FAULT, "-o", "disk/full.ebs")
    run = sessions.launch(ebs, options, "steady", 20, on_small_disk(ebs))
    await_error(run, "No space left")
    assert "storm" in sessions.left().values()
    truth = end_storm(run, 125)
    info = check_cut(ebs, "kept/full.ebs")
    assert 0 < info["samples"] < truth["faults"]
    assert (ebs.folder / "kept/full.ebs").stat().st_size == 64 * 1024


@needs_root
def test_the_disk_is_full_from_the_start(ebs, sessions):
    wrapper = on_small_disk(ebs, "echo earlier >disk/full.ebs; cat /dev/zero >disk/filler 2>&-")
    ended = finish(sessions.launch(ebs, ("-o", "disk/full.ebs"), "steady", 1, wrapper), 125)
    assert "No space left" in ended.stderr and not ended.stdout
    assert sorted(path.name for path in (ebs.folder / "kept").iterdir()) == ["filler", "full.ebs"]
    assert (ebs.folder / "kept/full.ebs").read_text() == "earlier\n"


def test_a_limit_on_file_size(any_ebs, sessions):
    """The kernel's SIGXFSZ is for ebs, and must not be passed on."""
    run = sessions.launch(any_ebs, EVERY_FAULT, "steady", 20, ("prlimit", "--fsize=20000"))
    await_error(run, "File too large")
    truth = end_storm(run, 125)
    assert check_cut(any_ebs, "r000.ebs")["samples"] < truth["faults"]


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


def test_nobody_reads_the_summary(any_ebs, sessions):
    with closed_pipe() as pipe:
        options = (*EVERY_FAULT, "--duration", "0.5")
        run = sessions.launch(any_ebs, options, "steady", 5, stderr=pipe)
    await_recording(run, any_ebs.folder / "r000.ebs")
    wait_until(lambda: any_ebs.info()["complete"])
    time.sleep(0.3)
    assert "storm" in sessions.left().values()
    end_storm(run)
    assert any_ebs.info()["stop_reason"] == "duration"
    check_accounts(any_ebs.info())


def test_the_application_meets_a_closed_pipe_as_it_would_alone(any_ebs, sessions):
    with closed_pipe() as pipe:
        finish(sessions.launch(any_ebs, EVERY_FAULT, "steady", 5, stdout=pipe), -signal.SIGPIPE)
    check_faults(any_ebs, {"faults": 0})


def test_the_results_pipe_is_closed(ebs, sessions):
    reader, writer = os.pipe()
    options = (*EVERY_FAULT, "-o", f"/dev/fd/{writer}")
    run = sessions.launch(ebs, options, "steady", 5, pass_fds=[writer])
    os.close(writer)
    await_ready(run)
    os.close(reader)
    await_error(run, "Broken pipe")
    assert "storm" in sessions.left().values()
    end_storm(run, 125)


@pytest.mark.parametrize(
    "command", ["report", "info", "threads", "timeline", "switches", "export --format folded -o -"]
)
def test_nobody_reads_a_report(ebs, sessions, command):
    finish(ebs.spawn(ebs.tool("make_result"), "-o", "r000.ebs"))
    with closed_pipe() as pipe:
        reader = sessions.spawn(
            ebs, ebs.path, *command.split(), stdin=subprocess.DEVNULL, stdout=pipe
        )
    finish(reader, -signal.SIGPIPE)
