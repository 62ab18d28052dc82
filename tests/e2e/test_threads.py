"""`ebs threads` and `ebs timeline` against what each thread's own clock says."""

import csv
import io
import json
import os
import signal
import time
from datetime import datetime, timedelta, timezone

import pytest
from harness import CPUS, finish, needs_root, needs_two_cpus, wait_until
from thread_checks import Clock, control, puppet, record, thread, thread_states, total

NO_SAMPLES = ["--events", "none"]


def recorded_s(ebs):
    info = ebs.info()
    return info["sampling_end_s"] - info["sampling_start_s"]


def clock_at(truth, timestamp, later_s=0):
    """The CPU clock of `duty`'s worker after its last burst before that time."""
    time_s = datetime.fromisoformat(timestamp).timestamp() + later_s
    return max([cpu_s for wall_s, cpu_s in truth["clocks"] if wall_s <= time_s], default=0)


def test_a_thread_that_runs_18_3_percent_shows_it(any_ebs):
    clock = Clock()
    truth = record(any_ebs, *NO_SAMPLES, workload="duty", arguments=[1.5])
    row = thread(any_ebs, "worker")
    assert row["tid"] == truth["thread"]["tid"]
    clock.check(row["cpu_s"], truth["thread"]["cpu_s"])
    assert total(row) == pytest.approx(row["end_s"] - row["start_s"], abs=1e-5)
    assert row["unknown_s"] == row["outside_s"] == 0

    # A busy machine delays some bursts, so each interval is held against the thread's own clock.
    rows = any_ebs.json("timeline", "--thread", "worker", "--interval", "100ms")
    used_s = 0
    for row in rows[:-1]:
        used_s += row["cpu_pct"] / 100 * row["recorded_s"]
        clock.check(used_s, clock_at(truth, row["timestamp"], later_s=0.1), slack_s=0.005)
    assert len(rows) >= 15
    for row in rows[1:-1]:
        assert total(row, "pct") == pytest.approx(100, abs=0.01)

    cpus = any_ebs.json("timeline", "--by", "cpu", "--thread", "worker", "--interval", "100ms")
    busy_s = sum(row["average_pct"] / 100 * row["recorded_s"] for row in cpus)
    clock.check(busy_s, truth["thread"]["cpu_s"])
    assert all(row["maximum_pct"] >= row["average_pct"] for row in cpus)
    assert max(row["maximum_pct"] for row in cpus) > 90


def test_a_cpu_figure_says_what_it_covers(any_ebs):
    any_ebs("run", *NO_SAMPLES, "--", "sleep", "0.05")
    assert {row["scope"] for row in any_ebs.json("timeline", "--by", "cpu")} == {"application"}
    assert "the application alone" in any_ebs("timeline", "--by", "cpu", "--draw").stdout


@needs_root
def test_the_whole_machine_includes_other_programs(ebs):
    with puppet(ebs, launched=False) as other:
        other.do(f"pin {CPUS[0]}")
        other.do("spin 30")
        wait_until(lambda: ("spinner", "R") in thread_states(other.process.pid))
        ebs("run", "--system-wide", "--duration", "0.3s")
    rows = ebs.json("timeline", "--by", "cpu", "--cpu", CPUS[0], "--interval", "1m")
    assert [row["scope"] for row in rows] == ["machine"]
    assert rows[0]["average_pct"] > 90
    assert thread(ebs, "spinner", "--pid", other.process.pid)["cpu_s"] > 0
    assert all(row["tid"] != 0 for row in ebs.json("threads"))


def test_the_births_of_other_programs_stay_out(any_ebs):
    script = "echo >started; until [ -e done ]; do :; done; /bin/true; (/bin/sleep 0.01; :)"
    run = any_ebs.start("run", *NO_SAMPLES, "--", "sh", "-c", script)
    wait_until((any_ebs.folder / "started").exists)
    finish(any_ebs.spawn("sh", "-c", "/bin/echo | /bin/cat; /bin/touch done"))
    finish(run)
    rows = any_ebs.json("threads")
    names = {row["thread"]: row["name"] for row in rows}
    assert sorted((row["name"], names.get(row["parent_thread"], "")) for row in rows) == [
        ("sh", ""),
        ("sh", "sh"),
        ("sleep", "sh"),
        ("true", "sh"),
    ]


def test_cpu_time_since_start_includes_a_delay(any_ebs):
    clock = Clock()
    truth = record(any_ebs, "--delay", "0.2s", workload="duty", arguments=[0.8, 50])
    row = thread(any_ebs, "worker")
    whole_s = truth["thread"]["cpu_s"]
    clock.check(row["cpu_since_start_s"], whole_s)
    began_s = max(row["start_s"], any_ebs.info()["sampling_start_s"])
    stamp = any_ebs.json("timeline", "--from", f"{began_s:.6f}")[0]["timestamp"]
    clock.check(row["cpu_s"], whole_s - clock_at(truth, stamp), slack_s=0.008)
    assert total(row) == pytest.approx(row["end_s"] - began_s, abs=1e-5)


def test_cpu_time_since_start_includes_the_time_before_an_attach(any_ebs):
    clock = Clock()
    with control(any_ebs) as (fifos, send):
        with puppet(any_ebs, launched=False) as app:
            before = app.do("burn 0.2")
            recorder = any_ebs.start("run", "--pid", before["tid"], "--paused", "--control", fifos)
            send("enable")
            after = app.do("burn 0.1")
            recorder.send_signal(signal.SIGINT)
            finish(recorder)
    row = thread(any_ebs, before["tid"])
    clock.check(row["cpu_s"], after["cpu_s"] - before["cpu_s"])
    clock.check(row["cpu_since_start_s"], after["cpu_s"])
    assert row["start_s"] is None and row["end_s"] is None


def test_threads_that_never_switch_are_covered(any_ebs):
    with puppet(any_ebs, launched=False) as app:
        app.do("idle")
        pid = app.do("spin 30")["tid"]
        wait_until(lambda: {("spinner", "R"), ("idler", "S")} <= thread_states(pid))
        any_ebs("run", "--pid", pid, *NO_SAMPLES, "--duration", "0.3s")
    length_s = pytest.approx(recorded_s(any_ebs), abs=1e-5)
    spinner, idler = thread(any_ebs, "spinner"), thread(any_ebs, "idler")
    assert spinner["cpu_s"] > 0 and spinner["cpu_s"] + spinner["preempted_s"] == length_s
    assert idler["waiting_s"] == length_s and idler["switches"] == 0


def test_paused_time_is_neither_busy_nor_idle(any_ebs):
    clock = Clock()
    with control(any_ebs) as (fifos, send):
        with puppet(any_ebs, "--paused", "--control", fifos) as app:
            start_up_s = app.do("burn 0")["cpu_s"]
            marks = [app.do("burn 0.05")]
            for line, order in [("enable", "burn 0.1"), ("disable", "burn 0.2")] * 2:
                send(line)
                marks.append(app.do(order))
            send("enable")
    cpu_s = [mark["cpu_s"] for mark in marks]
    row = thread(any_ebs, marks[0]["tid"])
    clock.check(row["cpu_s"], cpu_s[1] - cpu_s[0] + cpu_s[3] - cpu_s[2])
    clock.check(row["cpu_since_start_s"], cpu_s[4], slack_s=0.005 + start_up_s)
    assert total(row) < recorded_s(any_ebs) - 0.39

    for by in ("thread", "cpu"):
        done = any_ebs("timeline", "--by", by, "--interval", "50ms", "--format", "json")
        times = sorted({row["time_s"] for row in json.loads(done.stdout)})
        assert sum(later - earlier > 0.11 for earlier, later in zip(times, times[1:])) == 2
        assert "paused" in done.stderr
    assert " " in any_ebs("timeline", "--by", "cpu", "--draw").stdout.split("|")[1]


@needs_two_cpus
def test_running_outside_the_mask_is_not_waiting(any_ebs):
    clock = Clock()
    inside, outside = CPUS[:2]
    with puppet(any_ebs, "--cpus", inside) as app:
        first = app.do(f"pin {inside}")
        app.do("burn 0.1")
        second = app.do(f"pin {outside}")
        third = app.do("burn 0.2")
    row = thread(any_ebs, first["tid"])
    clock.check(row["cpu_s"], second["cpu_s"] - first["cpu_s"], slack_s=0.002 + first["cpu_s"])
    clock.check(row["outside_s"], third["cpu_s"] - second["cpu_s"], slack_s=0.002 + first["cpu_s"])
    clock.check(row["cpu_since_start_s"], third["cpu_s"], slack_s=0.005 + first["cpu_s"])
    assert {row["cpu"] for row in any_ebs.json("timeline", "--by", "cpu")} == {inside}
    rows = any_ebs.json("timeline", "--by", "thread,cpu")
    assert {row["cpu"] for row in rows if row["cpu_pct"]} == {inside}
    assert outside in {row["cpu"] for row in rows if row["outside_pct"]}


def test_at_finds_the_busy_thread_and_its_function_across_midnight(any_ebs):
    # A zone in which midnight is about two seconds away.
    now = datetime.now(timezone.utc)
    midnight = (now + timedelta(seconds=2.5)).replace(microsecond=0)
    behind = midnight.strftime("%H:%M:%S")
    command = ["run", "--", any_ebs.workload("obey")]
    process = any_ebs.start(*command, stdin=-1, env={"TZ": f"XXX+{behind}"})
    try:
        process.stdin.write("spin 30\n")
        process.stdin.flush()
        process.stdout.readline()
        began = time.time()
        time.sleep(max(midnight.timestamp() - began, 0) + 0.7)
    finally:
        finish(process)
    if began > midnight.timestamp() - 0.5:
        pytest.skip("the machine took until nearly midnight to start")

    elsewhere = {"env": {"TZ": "JST-9"}}
    busiest = any_ebs.json("timeline", "--at", "00:00:00", **elsewhere)[0]
    assert busiest["name"] == "spinner" and busiest["timestamp"][11:23] == "23:59:59.500"
    filters = ["--at", "00:00:00", "--thread", busiest["tid"]]
    assert any_ebs.json("report", *filters, **elsewhere)[0]["function"] == "spin"
    row = thread(any_ebs, "spinner", "--from", "23:59:59.9", "--to", "00:00:00.3")
    assert total(row) == pytest.approx(0.4, abs=1e-5)


@needs_root
def test_a_tid_that_is_used_again_is_a_new_thread(ebs):
    namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
    if finish(ebs.spawn(*namespace, ebs.workload("reuse_tid"), 701), None).returncode != 0:
        pytest.skip("cannot make a PID namespace and choose a TID in it")
    clock = Clock()
    truth = record(ebs, workload="reuse_tid", arguments=[701], prefix=namespace)
    first, second = ebs.json("threads", "--thread", 701)
    assert [(row["thread"], row["name"], row["parent_tid"]) for row in (first, second)] == [
        ("701.1", "first", truth["first_parent"]),
        ("701.2", "second", truth["second_parent"]),
    ]
    assert first["start_s"] < first["end_s"] <= second["start_s"] < second["end_s"]
    clock.check(first["cpu_s"], 0.05)
    clock.check(second["cpu_s"], 0.1)
    for label, own, other in [("701.1", "first", "second"), ("701.2", "second", "first")]:
        functions = ebs.shares("--thread", label, column="total_pct")
        assert functions[f"{own}_life"] > 80 and f"{other}_life" not in functions


def test_a_thread_stays_itself_across_a_rename_and_an_exec(any_ebs):
    with puppet(any_ebs) as app:
        tid = app.do("burn 0.1")["tid"]
        app.do("name renamed")
        app.do("idle")
        wait_until(lambda: ("idler", "S") in thread_states(tid))
        app.tell(f"exec {any_ebs.workload('split')}")
    rows = any_ebs.json("threads")
    assert [(row["name"], row["parent_tid"]) for row in rows][1:] == [("idler", tid)]
    assert (rows[0]["thread"], rows[0]["name"]) == (f"{tid}.1", "split")
    assert rows[1]["end_s"] < rows[0]["end_s"]
    modules = {row["function"]: row["module"] for row in any_ebs.json("report", "--thread", tid)}
    assert (modules["obeying"], modules["heavy"]) == ("obey", "split")


def test_ten_thousand_short_threads_are_all_there(any_ebs):
    tids = record(any_ebs, *NO_SAMPLES, workload="short_threads", arguments=[10000])
    main, *rows = any_ebs.json("threads")
    assert {row["name"]: row["tid"] for row in rows} == {f"t{i}": t for i, t in enumerate(tids)}
    assert len({row["thread"] for row in rows}) == len(rows) == 10000
    for row in rows:
        assert row["parent_thread"] == main["thread"] and row["cpu_s"] > 0 == row["unknown_s"]
        assert abs(total(row) - (row["end_s"] - row["start_s"])) < 1e-5


@pytest.mark.parametrize("command", ["threads", "timeline", "switches"])
def test_hostile_names_stay_text(ebs, command):
    names = ["a,b", 'say "hi"', "=1+1", "\x1b[2J\n", os.fsdecode(b"\xff\xfe"), "日本語"]
    record(ebs, *NO_SAMPLES, workload="short_threads", arguments=[len(names), *names])
    as_json = {row["name"] for row in ebs.json(command)} - {"short_threads"}
    assert as_json == {*names[:4], "\ufffd\ufffd", "日本語"}
    text = ebs(command, "--format", "csv").stdout
    as_csv = {row["name"] for row in csv.DictReader(io.StringIO(text))}
    assert {"a,b", 'say "hi"', "'=1+1", "日本語"} < as_csv
    for arguments in [[], ["--draw"]] if command == "timeline" else [[]]:
        shown = ebs(command, *arguments, env={"LC_ALL": "C.UTF-8"}).stdout
        assert (shown + text).replace("\n", "").isprintable() and "\\x1b[2J" in shown
    for name in names + ["\\x1b[2J\\x0a"]:
        assert len({row["thread"] for row in ebs.json(command, "--thread", name)}) == 1


def test_without_switches_there_are_no_zeros(ebs):
    ebs("run", "--no-switches", "--", ebs.workload("split"), 0.1)
    done = ebs("threads", "--format", "json")
    (row,) = json.loads(done.stdout)
    assert "--no-switches" in done.stderr and row["samples"] > 0 and row["end_s"] > 0
    for column in ("cpu_s", "cpu_since_start_s", "waiting_s", "unknown_s", "switches"):
        assert row[column] is None
    for command in ("timeline", "switches"):
        done = ebs(command, status=1)
        assert "--no-switches" in done.stderr and not done.stdout


def test_without_tracking_there_are_no_lifetimes(ebs):
    clock = Clock()
    truth = record(ebs, "--no-track-threads", workload="duty", arguments=[0.2, 50])["thread"]
    assert "--no-track-threads" in ebs("threads").stderr
    row = thread(ebs, truth["tid"])
    assert row["parent_tid"] is row["start_s"] is row["end_s"] is None
    clock.check(row["cpu_s"], truth["cpu_s"])


@pytest.mark.parametrize("events, words", [("cpu-clock", "Samples over"), ("none", "CPU use")])
def test_over_time_draws_a_burst_and_a_rest(ebs, events, words):
    options = ["run", "--over-time", "--events", events, "--", ebs.workload("obey")]
    process = ebs.start(*options, stdin=-1, env={"LC_ALL": "C"})
    process.stdin.write("burn 0.1\nsleep 0.5\n")
    summary = finish(process).stderr
    strips = [line.split("|")[1] for line in summary.splitlines() if line.count("|") == 2]
    assert words in summary and all(".." in strip[len(strip) // 2 :] for strip in strips)
    assert any(set(strip[: len(strip) // 2]) - set(". ") for strip in strips)


def test_the_shipped_threading_activity_records_switches(any_ebs):
    truth = record(any_ebs, "--config", "threading", workload="ping_pong", arguments=[200])
    assert thread(any_ebs, truth["ping"]["tid"])["switches"] >= 190
