"""When sampling is on, what ends an activity, and what becomes of the application."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import finish, wait_until

CLOCK = ("--events", "cpu-clock")
KERNEL_MAJOR = int(os.uname().release.split(".")[0])


def lives(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_delay_is_part_of_the_duration(ebs):
    options = ("--delay", "400ms", "--duration", "1s", "--terminate")
    ebs("run", *CLOCK, *options, "--", ebs.workload("split"), 60)
    info = ebs.info()
    assert info["stop_reason"] == "duration" and info["complete"]
    assert 0.4 <= info["sampling_start_s"] < 0.7 and 1 <= info["sampling_end_s"] < 1.3
    window_s = info["sampling_end_s"] - info["sampling_start_s"]
    assert 0 < info["events"][0]["counted"] <= window_s * 1e9


@pytest.mark.parametrize("limit", ["delay", "duration"])
def test_a_limit_that_passes_while_ebs_is_stopped_is_said_to_be_late(ebs, limit):
    script = "kill -STOP $PPID; sleep 2; kill -CONT $PPID; sleep 1"
    ebs("run", *CLOCK, f"--{limit}", "1s", "--", "sh", "-c", script)
    info = ebs.info()
    (late_s,) = re.findall(rf"the {limit} ended ([\d.]+) s late", " ".join(info["notices"]))
    actual_s = info["sampling_start_s" if limit == "delay" else "sampling_end_s"]
    assert actual_s > 2 and float(late_s) == pytest.approx(actual_s - 1, abs=0.3)


def test_with_no_other_way_to_end_it_says_that_it_samples_for_ten_seconds(ebs):
    run = ebs.start("run", *CLOCK, "--stacks", "none")
    wait_until(lambda: "samples for 10 s" in run.stderr.readline())
    run.send_signal(signal.SIGINT)
    finish(run)
    assert ebs.info()["stop_reason"] == "interrupted"


@pytest.mark.parametrize("count", [1, 137])
def test_max_samples_is_exact(any_ebs, count):
    options = ("--events", "cpu-clock,task-clock", "--max-samples", count, "--terminate")
    any_ebs("run", *options, "--", any_ebs.workload("split"), 60, 3)
    info = any_ebs.info()
    assert (info["stop_reason"], info["samples"]) == ("max-samples", count)
    assert sum(row["samples"] for row in any_ebs.json("report", "--by", "cpu")) == count


@pytest.mark.skipif(KERNEL_MAJOR < 6, reason="this kernel does not count an event's lost samples")
def test_what_is_lost_after_the_last_sample_is_no_loss(ebs):
    script = f"kill -STOP $PPID; {ebs.workload('paced_faults')} 0.02 1e6; kill -CONT $PPID"
    options = ("--events", "page-faults:period=1", "--stacks", "dwarf", "--max-samples", 5)
    ebs("run", *options, "--", "sh", "-c", script)
    info = ebs.info()
    (event,) = info["events"]
    assert (info["lost"], event["lost"], event["estimated"]) == (0, 0, 5)
    assert event["counted"] < 1000, "of the 20,000 faults that came after the end"


def test_max_size_stops_near_the_size(ebs, folder):
    options = ("--max-size", "16K", "--rate", 10_000, "--terminate")
    ebs("run", *CLOCK, *options, "--", ebs.workload("split"), 60)
    assert ebs.info()["stop_reason"] == "max-size" and ebs.info()["complete"]
    assert (folder / "r000.ebs").stat().st_size == pytest.approx(16384, rel=0.1)


def test_it_can_go_on_after_the_application_exits(ebs):
    script = f"{ebs.workload('split')} 0.1 >/dev/null & exit 7"
    ebs("run", *CLOCK, "--no-stop-on-exit", "--duration", "1s", "--", "sh", "-c", script, status=7)
    assert ebs.info()["stop_reason"] == "duration" and "heavy" in ebs.shares()


def test_it_finishes_the_result_and_waits_for_an_application_that_outlasts_it(ebs):
    run = ebs.start(
        "run", "--duration", "100ms", "--", "sh", "-c", "read x; exit 3", stdin=subprocess.PIPE
    )
    wait_until(lambda: "waiting for process" in run.stderr.readline())
    assert ebs.info()["complete"] and run.poll() is None
    finish(run, 3)


def test_detach_leaves_it_running(ebs):
    script = "echo $$; exec sleep 60 >/dev/null 2>&1"
    pid = int(ebs("run", "--duration", "100ms", "--detach", "--", "sh", "-c", script).stdout)
    assert lives(pid)
    os.kill(pid, signal.SIGKILL)


def test_terminate_ends_descendants_that_hide_or_resist(ebs, folder):
    script = """
        (setsid sleep 60 & echo $! >pids)
        sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 60' &
        trap 'echo polite; exit 5' TERM
        while [ $(wc -l <pids) -lt 2 ]; do sleep 0.01; done
        echo stop >control
        wait"""
    os.mkfifo(folder / "control")
    options = ("--control", "fifo:control", "--terminate", "--kill-after", "500ms")
    assert ebs("run", *options, "--", "sh", "-c", script).stdout == "polite\n"
    assert not any(lives(pid) for pid in (folder / "pids").read_text().split())


def test_a_program_marks_its_own_regions(ebs, folder):
    for name in ("control", "ack"):
        os.mkfifo(folder / name)
    options = (
        "--events",
        "page-faults:period=1",
        "--stacks",
        "none",
        "--paused",
        "--control",
        "fifo:control,ack",
    )
    ebs("run", *options, "--", ebs.workload("region"), "control", "ack")
    faults = ebs.shares(column="self")
    assert faults["within"] == 2000 and "outside" not in faults
    assert len(ebs.info()["windows"]) == 2


@pytest.mark.parametrize(
    "events, lines, windows, words",
    [
        ("cycles", "enable cycles,disable cycles,ENABLE  cycles", 2, None),
        ("cpu-clock", "enable page-faults", 0, "not sampled"),
        ("cpu-clock", "enable,disable page-faults,enable", 1, "not sampled"),
        ("cpu-clock,page-faults", "enable,disable cpu-clock,enable", 1, "all of them"),
        ("cpu-clock,page-faults", "enable cpu-clock,disable cpu-clock,enable", 2, "all of them"),
        ("cpu-clock", "ping,enable,ping,stop,enable", 1, None),
        ("cpu-clock", "evlist -v,snapshot", 0, "does not know"),
    ],
)
def test_each_of_perfs_lines_is_answered(ebs, folder, events, lines, windows, words):
    for name in ("control", "ack"):
        os.mkfifo(folder / name)
    script = 'for line; do echo "$line" >control; read answer <ack; echo $answer; done'
    options = ("--events", events, "--paused", "--control", "fifo:control,ack")
    run = ebs("run", *options, "--", "sh", "-c", script, "sh", *lines.split(","))
    assert run.stdout.split() == ["ack"] * len(lines.split(","))
    assert len(ebs.info()["windows"]) == windows
    assert words in run.stderr if words else "notice: --control" not in run.stderr


def test_descriptors_are_answered_byte_for_byte_as_by_perf(ebs):
    (commands, to_ebs), (from_ebs, answers) = ends = os.pipe(), os.pipe()
    options = ("--paused", "--control", f"fd:{commands},{answers}")
    run = ebs.start(
        "run", *options, "--", "cat", stdin=subprocess.PIPE, pass_fds=(commands, answers)
    )
    os.close(answers)
    os.write(to_ebs, b"enable\n")
    assert os.read(from_ebs, 16) == b"ack\n\0"
    finish(run)
    for fd in (*ends[0], from_ebs):
        os.close(fd)
    assert len(ebs.info()["windows"]) == 1


@pytest.mark.parametrize(
    "control, words", [("fd:3,4", "3 is not open"), ("fifo:both,both", "its own answers")]
)
def test_control_ends_that_cannot_work_are_refused(ebs, folder, control, words):
    os.mkfifo(folder / "both")
    assert words in ebs("run", "--control", control, "--", "true", status=2).stderr


def test_a_missing_command_is_pointed_out(ebs):
    assert "no command follows '--'" in ebs("run", "--duration", "10ms", "--").stderr
    assert (
        "no command follows '--'"
        in ebs("calibrate", "--duration", "10ms", "--", status=None).stderr
    )
    assert "no command follows" not in ebs("run", "--duration", "10ms").stderr
    assert "no command follows" not in ebs("run", "--", "true", "--").stderr


def test_a_control_path_that_is_no_fifo_is_refused(ebs):
    assert "mkfifo" in ebs("run", "--control", "fifo:missing", "--", "true", status=2).stderr


def test_signals_resume_and_pause(ebs, folder):
    run = ebs.start("run", *CLOCK, "--paused", "--", ebs.workload("obey"), stdin=subprocess.PIPE)

    def burn(seconds):
        print("burn", seconds, file=run.stdin, flush=True)
        run.stdout.readline()

    burn(0.2)
    run.send_signal(signal.SIGUSR1)
    wait_until(lambda: ebs.info()["windows"])
    burn(0.2)
    run.send_signal(signal.SIGUSR2)
    time.sleep(0.3)
    burn(0.2)
    finish(run)
    assert ebs.info()["events"][0]["counted"] == pytest.approx(0.2e9, rel=0.2)


def test_a_run_that_was_never_resumed_says_so(ebs):
    assert "never on" in ebs("run", "--paused", "--", "true").stderr
    assert ebs.info()["samples"] == 0


def test_ctrl_c_leaves_a_whole_result_and_the_applications_status(ebs):
    sleeper = ("perl", "-e", '$| = 1; print "up\\n"; sleep 60')
    run = ebs.start("run", "--", *sleeper, start_new_session=True)
    run.stdout.readline()
    os.killpg(run.pid, signal.SIGINT)
    finish(run, -signal.SIGINT)
    info = ebs.info()
    assert info["complete"] and info["stop_reason"] == "interrupted"
