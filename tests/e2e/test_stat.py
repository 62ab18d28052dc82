"""ebs stat with software events. test_stat_hardware.py has the PMU's."""

import json
import os
import signal
import statistics
import subprocess

import pytest
from harness import CPUS, finish, needs_root, needs_two_cpus, wait_until
from processors import On

ROWS = ("--format", "json", "--print-to", "rows")
FAULTS = ("--events", "page-faults")


def printed(ebs):
    return json.loads((ebs.folder / "rows").read_text())


def stat(ebs, *arguments, **options):
    """The rows, and what the application printed."""
    done = ebs("stat", *ROWS, *arguments, **options)
    return printed(ebs), done.stdout


def values(rows, key="name", name=None):
    sums = {}
    for row in rows:
        if name in (None, row["name"]):
            sums[row[key]] = sums.get(row[key], 0) + row["value"]
    return sums


def test_the_defaults_agree_with_getrusage(any_ebs):
    rows, truth = stat(any_ebs, "--", any_ebs.workload("fault_threads"), 0.2, 10000, 20000)
    truth, got = json.loads(truth), values(row for row in rows if row["value"] is not None)
    assert list(rows[0]) == ["name", "kind", "value", "unit", "running_pct", "spread_pct"]
    assert got["page-faults"] == pytest.approx(truth["faults"], rel=0.01)
    assert got["context-switches"] == pytest.approx(truth["switches"], abs=10)
    assert got["elapsed-time"] > 0.2e9
    assert got["cpus_used"] == pytest.approx(got["task-clock"] / got["elapsed-time"], rel=0.001)
    # Only the second of these leaves out the time that a hypervisor steals.
    assert 0.5 < (got["user-time"] + got["system-time"]) / got["task-clock"] < 1.2


def test_the_table_goes_to_standard_error_and_no_file_is_made(ebs):
    done = ebs("stat", "--", "sh", "-c", "echo mine; exit 7", status=7)
    assert done.stdout == "mine\n" and "  page-faults\n" in done.stderr
    assert not os.listdir(ebs.folder)
    assert values(json.loads(ebs("stat", "--format", "json", "true").stderr))["page-faults"] > 0
    assert "page-faults" in ebs("stat", "--print-to", "-", "true").stdout


def test_repeats_give_the_mean_and_the_spread(ebs):
    script = f"echo >>runs; exec {ebs.workload('fault_threads')} 0 $(($(wc -l <runs) * 10000))"
    rows, _ = stat(ebs, *FAULTS, "--repeat", 3, "-o", "a.ebs", "--", "sh", "-c", script)
    assert rows[0]["value"] == pytest.approx(20000, rel=0.03)
    assert rows[0]["spread_pct"] == pytest.approx(100, abs=3)
    assert ebs.json("report", "a.ebs") == rows
    (event, *_) = ebs.info("a.ebs")["events"]
    assert event["counted"] == pytest.approx(rows[0]["value"], abs=1)


def test_an_interrupted_repeat_is_left_out(ebs):
    script = "test -e second && { touch started; exec sleep 60; }; touch second"
    run = ebs.start("stat", *ROWS, "--repeat", 5, "--", "sh", "-c", script)
    wait_until((ebs.folder / "started").exists)
    run.terminate()
    assert "run 2 was interrupted" in finish(run, -signal.SIGTERM).stderr
    assert {row["spread_pct"] for row in printed(ebs)} == {None}


def test_intervals_are_printed_as_they_end_and_add_up(ebs):
    script = f"{ebs.workload('fault_threads')} 0.2 10000; read x; true"
    options = ("--interval", "50ms", "--format", "csv", "--print-to", "rows", "-o", "a.ebs")
    run = ebs.start("stat", *FAULTS, *options, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    run.stdout.readline()
    wait_until(lambda: (ebs.folder / "rows").read_text().count("page-faults") >= 3)
    finish(run)
    rows = [row for row in ebs.json("report", "--interval", "50ms") if row["name"] == "page-faults"]
    assert len(rows) >= 3 and all(a["end_s"] <= b["start_s"] for a, b in zip(rows, rows[1:]))
    total = values(ebs.json("report"))["page-faults"]
    assert total == sum(row["value"] for row in rows) == pytest.approx(10000, rel=0.05)


@pytest.mark.parametrize(
    "life, options",
    [(0, ()), (0.6, ()), (0.6, ("--interval", "100ms")), (1.6, ("--duration", "1.5s"))],
)
def test_each_thread_has_its_own_count(any_ebs, life, options):
    work = (any_ebs.workload("fault_threads"), life, 3000, 6000, 12000)
    rows, truth = stat(any_ebs, "--by", "thread", "-o", "a.ebs", *options, "--", *work)
    by_name = values(rows, "thread_name", "page-faults")
    for faults in (3000, 6000, 12000):
        assert by_name[f"takes-{faults}"] == pytest.approx(faults, rel=0.01)
    assert by_name["fault_threads"] < 200
    first = json.loads(truth)["tids"][0]
    assert values(any_ebs.json("report", "--thread", first))["page-faults"] == by_name["takes-3000"]
    by_process = values(any_ebs.json("report", "--by", "process"), "process_name", "page-faults")
    assert by_process == {"fault_threads": sum(by_name.values())}


def test_every_short_thread_is_seen(ebs):
    rows, tids = stat(ebs, "--by", "thread", "--", ebs.workload("short_threads"), 200)
    names = {row["tid"]: row["thread_name"] for row in rows if row["name"] == "task-clock"}
    assert [names[tid] for tid in json.loads(tids)] == [f"t{i}" for i in range(200)]


def test_an_attached_process(any_ebs):
    process = any_ebs.spawn(any_ebs.workload("fault_threads"), 2, 3000, 6000)
    wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 3)
    rows, _ = stat(any_ebs, *FAULTS, "--pid", process.pid, "--by", "thread")
    counts = values(rows, "tid", "page-faults")
    got = [counts[tid] for tid in json.loads(finish(process).stdout)["tids"]]
    assert got == pytest.approx([3000, 6000], rel=0.01)


@needs_two_cpus
def test_cpus_and_masks(ebs):
    work = ebs.workload("fault_threads")
    script = f"taskset -c {CPUS[0]} {work} 0 10000; taskset -c {CPUS[1]} {work} 0 20000"
    rows, _ = stat(ebs, *FAULTS, "--by", "cpu", "--", "sh", "-c", script)
    counts = values(rows, "cpu", "page-faults")
    assert [counts[cpu] for cpu in CPUS[:2]] == pytest.approx([10000, 20000], rel=0.05)
    rows, _ = stat(ebs, *FAULTS, "--cpus", CPUS[1], "--", "sh", "-c", script)
    assert values(rows)["page-faults"] == pytest.approx(20000, rel=0.05)
    assert "user-time" not in values(rows)


@needs_root
@pytest.mark.parametrize("by", ["cpu", "process"])
def test_a_whole_machine(ebs, by):
    rows, _ = stat(ebs, "--system-wide", "--by", by, "--", ebs.workload("fault_threads"), 0, 20000)
    assert sum(row["value"] for row in rows if row["name"] == "page-faults") >= 20000


@needs_root
def test_a_new_thread_is_counted_on_while_it_gets_counters_of_its_own(ebs):
    crowd = ebs.spawn(ebs.workload("storm"), "threads", 400, stdin=subprocess.PIPE)
    assert crowd.stdout.readline() == "ready\n"
    work = (ebs.workload("fault_threads"), 0, 200000)

    def missed():
        rows, truth = stat(ebs, "--system-wide", "--by", "process", "--", *work)
        counted = values(rows, "process_name", "page-faults")["fault_threads"]
        return json.loads(truth)["faults"] - counted

    # getrusage also has the few dozen faults from before the exec.
    assert 0 <= statistics.median(missed() for _ in range(3)) < 300


def test_only_the_enabled_part_is_counted(ebs):
    for fifo in ("ctl", "ack"):
        os.mkfifo(ebs.folder / fifo)
    work, tell = f"{ebs.workload('fault_threads')} 0", "echo %s >ctl; read answer <ack"
    script = f"{work} 5000; {tell % 'enable'}; {work} 10000; {tell % 'disable'}; {work} 5000"
    control = ("--paused", "--control", "fifo:ctl,ack")
    rows, _ = stat(ebs, *FAULTS, *control, "--", "sh", "-c", script)
    assert values(rows)["page-faults"] == pytest.approx(10000, rel=0.03)


def test_a_run_that_never_counted_has_no_zeros(ebs):
    assert "never on" in ebs("stat", *ROWS, "--paused", "--", "true").stderr
    assert printed(ebs) == []


def test_a_metric_brings_its_events(ebs):
    rows, _ = stat(ebs, "--metrics", "major_fault_rate", "--", "true")
    assert {row["name"]: row["kind"] for row in rows}["major_fault_rate"] == "metric"
    got = values(rows)
    assert got["major_fault_rate"] == pytest.approx(
        got["major-faults"] / got["page-faults"], abs=1e-6
    )


def test_diff_compares_counts(ebs):
    for name, faults in (("a", 10000), ("b", 10000), ("c", 12000)):
        work = (ebs.workload("fault_threads"), 0, faults)
        ebs("stat", *FAULTS, "--repeat", 4, "-o", f"{name}.ebs", "--", *work)
    gate = ("--event", "page-faults", "--fail-above", 5)
    ebs("diff", "a.ebs", "b.ebs", *gate)
    (row,) = ebs.json("diff", "a.ebs", "c.ebs", *gate, status=3)
    assert row["significant"] and row["change_pct"] == pytest.approx(20, abs=1)
    assert "elapsed-time" in ebs("diff", "a.ebs", "c.ebs").stdout
    ebs("run", "-o", "sampled.ebs", "--", "true")
    for pair in (("a.ebs", "sampled.ebs"), ("sampled.ebs", "a.ebs")):
        assert "one kind" in ebs("diff", *pair, status=2).stderr
        assert "one kind" in ebs("report", *pair, status=2).stderr


@pytest.mark.parametrize(
    "command, words",
    [
        ("stat --repeat 0 true", "--repeat"),
        ("stat --interval 0 true", "the least is 1ms"),
        ("stat --by function true", "cpu"),
        ("stat --repeat 2 --by thread true", "cannot be matched"),
        ("stat --events none true", "nothing to count"),
        ("stat --print-to . true", "folder"),
        ("stat -r 3 true", "--repeat N"),
        ("report a.ebs --by cpu", "ebs stat --by cpu"),
        ("report a.ebs --tree top-down", "no samples"),
        ("report a.ebs --event cycle", "has no 'cycle'"),
        ("export a.ebs --format folded", "ebs report"),
        ("threads a.ebs", "ebs report"),
    ],
)
def test_mistakes(ebs, command, words):
    ebs("stat", "-o", "a.ebs", "true")
    assert words in ebs(*command.split(), status=2).stderr


@needs_two_cpus
def test_a_kind_of_core_that_never_ran_is_no_zero(ebs):
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {0})
    try:
        On(ebs, "alder-lake")("stat", *ROWS, "--events", "cycles", "--", "true")
    finally:
        os.sched_setaffinity(0, own)
    rows = {row["name"].split("/")[0]: row for row in printed(ebs)}
    assert rows["cpu_core"]["value"] > 0
    assert (rows["cpu_atom"]["value"], rows["cpu_atom"]["running_pct"]) == (None, 0)


def test_options_on_samples_and_stacks_are_refused(ebs):
    assert "--branches" in ebs("stat", "--branches", "--", "true", status=2).stderr
    ebs("stat", "-o", "r.ebs", "--", "true")
    assert "no stacks" in ebs("report", "r.ebs", "--focus", "main", status=2).stderr
