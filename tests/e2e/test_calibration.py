"""Calibration inside a run, against workloads whose event rate and count are known."""

import itertools
import json
import os
import subprocess

import pytest
from cgroups import Run
from harness import finish
from machine import needs_tracepoints

FAULTS = ("--events", "page-faults", "--stacks", "none")


def record(ebs, *options, phases):
    run = ebs("run", *options, "--", ebs.workload("fault_phases"), *phases)
    return json.loads(run.stdout), ebs.info()


def values_from(event, time_s):
    """Every sample-after value in force from that moment on."""
    earlier = [change for change in event["periods"] if change["time_s"] <= time_s][-1:]
    later = [change for change in event["periods"] if change["time_s"] > time_s]
    return [change["sample_after"] for change in earlier + later]


def samples_by_thread(ebs, *filters):
    return {row["tid"]: row for row in ebs.json("report", "--by", "thread", *filters)}


def is_prime(number):
    return number > 1 and all(number % divisor for divisor in range(2, int(number**0.5) + 1))


@pytest.mark.parametrize("rate", [10_000, 60_000])
def test_every_thread_meets_the_target_and_nothing_is_counted_twice(any_ebs, rate):
    threads, info = record(any_ebs, *FAULTS, phases=(3, rate, 3))
    (event,) = info["events"]
    faults = sum(thread["faults"] for thread in threads)
    assert event["calibrated"] and is_prime(event["sample_after"])
    assert event["counted"] == pytest.approx(faults, rel=0.02)
    assert event["estimated"] == pytest.approx(event["counted"], rel=0.02)
    rows = samples_by_thread(any_ebs)
    for thread in threads:
        assert rows[thread["tid"]]["self"] == pytest.approx(thread["faults"], rel=0.04)
    assert rows[threads[-1]["tid"]]["samples"] == pytest.approx(3000, rel=0.2)


@pytest.mark.parametrize("first", [1, 1_000_000_000])
def test_the_first_value_does_not_matter(ebs, first):
    options = (*FAULTS, "--sample-after", first, "--calibrate", "all")
    _, info = record(ebs, *options, phases=(1, 50_000, 2))
    (event,) = info["events"]
    assert event["samples"] == pytest.approx(2000, rel=0.2)
    assert event["sample_after"] == pytest.approx(50, rel=0.25)
    assert event["estimated"] == pytest.approx(event["counted"], rel=0.02)


@pytest.mark.parametrize("rates", [(10_000, 100_000), (100_000, 10_000)])
def test_a_tenfold_move_calibrates_again(ebs, rates):
    (thread,), info = record(ebs, *FAULTS, phases=(1, rates[0], 0.6, rates[1], 0.8))
    (event,) = info["events"]
    assert values_from(event, thread["ends"][0])[0] == pytest.approx(rates[0] / 1000, rel=0.3)
    assert event["sample_after"] == pytest.approx(rates[1] / 1000, rel=0.3)
    assert event["estimated"] == pytest.approx(event["counted"], rel=0.02)
    assert event["counted"] == pytest.approx(thread["faults"], rel=0.02)


def test_a_fixed_value_beside_a_calibrated_one_is_never_touched(ebs):
    events = "page-faults:period=101,minor-faults"
    (thread,), info = record(ebs, "--events", events, phases=(1, 30_000, 0.6))
    fixed, calibrated = info["events"]
    assert not fixed["calibrated"] and values_from(fixed, 0) == [101]
    assert fixed["estimated"] == 101 * fixed["samples"]
    assert fixed["estimated"] == pytest.approx(thread["faults"], rel=0.02)
    assert calibrated["calibrated"] and calibrated["sample_after"] == pytest.approx(30, rel=0.25)


@pytest.mark.parametrize(
    "mode, expected",
    [
        ("none", [False, False, False]),
        ("all", [True, True, True]),
        ("per-event", [True, False, True]),
    ],
)
def test_the_three_modes(ebs, folder, mode, expected):
    (folder / "a.xml").write_text(
        f"""<activity><sampling calibration="{mode}">
        <event name="cpu-clock"/>
        <event name="page-faults" sample-after="7"/>
        <event name="minor-faults" sample-after="5" calibrate="true"/>
        </sampling></activity>"""
    )
    ebs("run", "--config", "a.xml", "--", "true")
    events = ebs.info()["events"]
    assert [event["calibrated"] for event in events] == expected
    if mode == "none":
        assert [event["sample_after"] for event in events[1:]] == [7, 5]


def test_the_application_runs_once(ebs, folder):
    ebs("run", *FAULTS, "--", "sh", "-c", f"echo ran >>runs; {ebs.workload('split')} 0.3")
    assert (folder / "runs").read_text() == "ran\n"


def test_a_rare_event_gets_the_lowest_value_and_a_notice(ebs):
    _, info = record(ebs, *FAULTS, phases=(1, 100, 0.6))
    assert info["events"][0]["sample_after"] == 1
    assert any("too rare" in notice for notice in info["notices"])


def test_a_burst_after_a_quiet_spell_keeps_its_weight(ebs):
    (thread,), info = record(ebs, *FAULTS, phases=(1, 100, 0.4, 150_000, 0.6))
    (event,) = info["events"]
    assert 1 in values_from(event, 0) and event["sample_after"] > 50
    assert event["estimated"] == pytest.approx(thread["faults"], rel=0.02)


def test_the_sum_of_the_rates_stays_under_the_throttle(ebs):
    with open("/proc/sys/kernel/perf_event_max_sample_rate") as file:
        limit = int(file.read())
    if limit > 200_000:
        pytest.skip("this kernel's throttle is above any rate that can be asked for")
    ebs(
        "run",
        "--events",
        "cpu-clock,task-clock",
        "--rate",
        100_000,
        "--stacks",
        "none",
        "--",
        "true",
    )
    info = ebs.info()
    assert sum(1e9 / event["sample_after"] for event in info["events"]) < limit
    assert any("rate is lowered" in notice for notice in info["notices"])


def test_a_loop_of_round_length_does_not_fool_it(ebs):
    ebs("run", "--events", "cpu-clock", "--", ebs.workload("round_loop"), 1.5)
    shares = ebs.shares(column="total_pct")
    assert 100 * shares["first"] / (shares["first"] + shares["second"]) == pytest.approx(70, abs=8)


def test_past_the_descriptor_limit_it_stays_in_frequency_mode(ebs):
    limit = ("prlimit", "--nofile=100:100")
    ebs("run", *FAULTS, "--", ebs.workload("fault_phases"), 1, 30_000, 0.5, prefix=limit)
    info = ebs.info()
    assert values_from(info["events"][0], 0) == [None]
    assert any("frequency mode" in notice for notice in info["notices"])
    assert info["events"][0]["estimated"] == pytest.approx(info["events"][0]["counted"], rel=0.05)


def test_frequency_mode_gives_no_weight_to_events_that_never_came(ebs):
    for _ in range(5):
        ebs("run", *FAULTS, "--", "ls")
        (event,) = ebs.info()["events"]
        assert 0 < event["estimated"] <= 1.05 * event["counted"]


# How long `late_game` works before it has threads, and then while they wait; and the values that
# page-faults then goes through, as whether each is fixed.
GAMES = [((0, 0), [False]), ((0.4, 0), [False, True, False]), ((0, 0.4), [False])]


def play(ebs, events, lead, rounds_per_fault=100):
    game = (ebs.workload("late_game"), *lead, 60_000, rounds_per_fault)
    one_cpu = ("taskset", "-c", max(os.sched_getaffinity(0)))
    run = ebs("run", "--no-switches", "--events", events, "--", *one_cpu, *game)
    return json.loads(run.stdout), ebs.info()["events"]


@needs_tracepoints
@pytest.mark.alone
@pytest.mark.parametrize("lead", [lead for lead, _ in GAMES])
def test_calibration_leaves_switches_between_threads_cheap(ebs, lead):
    """Unless two threads' events are clones, each switch between them starts the clock's timer."""
    truth, events = play(ebs, "cpu-clock,page-faults,timer:hrtimer_start:period=1000003", lead)
    assert truth["switches"] >= 60_000
    assert 0 < events[2]["counted"] < truth["switches"] / 3


@needs_tracepoints
@pytest.mark.alone
@pytest.mark.parametrize("lead", [(0.4, 0), (0.05, 0.4)])
def test_and_between_threads_that_begin_after_ebs_has_attached(ebs, lead):
    game = (ebs.workload("late_game"), *lead, 60_000)
    gated = ("taskset", "-c", max(os.sched_getaffinity(0)), "sh", "-c", 'read x; exec "$@"', "sh")
    process = ebs.spawn(*gated, *game, stdin=subprocess.PIPE)
    events = "cpu-clock,page-faults,timer:hrtimer_start:period=1000003"
    with Run(ebs, "run", "--no-switches", "--events", events, "--pid", process.pid):
        truth = json.loads(finish(process).stdout)
    _, faults, timers = ebs.info()["events"]
    assert 0 < timers["counted"] < truth["switches"] / 3
    assert faults["counted"] == pytest.approx(truth["faults"], rel=0.02, abs=400)
    assert faults["estimated"] == pytest.approx(faults["counted"], rel=0.05)


@pytest.mark.parametrize("lead, fixed", GAMES)
def test_threads_that_wait_are_sampled_in_frequency_mode(any_ebs, lead, fixed):
    """Each thread's unfinished period is a few hundred faults, so there must be many more."""
    truth, (event,) = play(any_ebs, "page-faults", lead, rounds_per_fault=100 if any(lead) else 4)
    modes = [value is not None for value in values_from(event, 0)]
    assert [mode for mode, _ in itertools.groupby(modes)] == fixed
    assert event["counted"] == pytest.approx(truth["faults"], rel=0.02, abs=150)
    assert event["estimated"] == pytest.approx(event["counted"], rel=0.05)
