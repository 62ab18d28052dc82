"""Hardware counters: the same tests on the guest's emulated PMU and on this machine's, if any.

The guest runs with --icount, where its time follows its instructions, so its figures do not depend
on how busy this machine is."""

import tempfile
from pathlib import Path

import guest
import pytest
from guest import ON_ONE_CPU, assert_split, events_of, notices_with, record
from harness import CPUS, PARANOID, Ebs

pytestmark = pytest.mark.unsanitized

COPIES = [f"c{i}" for i in range(12)]
SPELT = [f"cpu/cycles,name={name}/" for name in COPIES]

FILES = {
    "crowded.xml": f"""<activity><sampling stacks="none" rate="500">
        {"".join(f'<event name="{name}"/>' for name in SPELT)}
        <ratio name="one" of="{SPELT[0]}" per="{SPELT[6]}"/>
        </sampling></activity>""",
    "batch.xml": f"""<activity><application command="retire"><arg>100</arg></application>
        <sampling>{"".join(f'<event name="{name}"/>' for name in SPELT)}
        <event name="instructions:u"/></sampling></activity>""",
}


def game(options, *lead):
    command = f"late_game {lead[0]} {lead[1]} 10000"
    return record(f"--events cycles --no-switches {options}", command, runner=ON_ONE_CPU)


def attached_game(options):
    """The threads begin after ebs has attached, which it shows by making the result."""
    wait = "until [ -e r.ebs ]; do sleep 0.01; done"
    game = f"{ON_ONE_CPU} sh -c '{wait}; exec late_game 0.2 0 10000'"
    run = f"ebs run -o r.ebs --events cycles --no-switches {options} --pid $! >/dev/null"
    return f"rm -f r.ebs; {game} & {run}; ebs info r.ebs --format json"


COMMANDS = {
    "split": record("--strict --events cycles --rate 4000", "split 1", "report", runner=ON_ONE_CPU),
    "user": record(
        "--events cycles --rate 4000", "split 1", "report", runner=f"{ON_ONE_CPU} as-user"
    ),
    "instructions": record("--events instructions:u --sample-after 1000003", "retire 200"),
    "migrating": record(
        f"--stacks none --sample-after 2000003 --events cycles:D,{','.join(SPELT)}", "retire 1500 4"
    ),
    "ratio": record("--config crowded.xml", "retire 1500 4", "report"),
    "calibrated": record(
        "--events cycles --calibrate all --sample-after 20011 --rate 500",
        "split 1.2",
        "report --from 0.5s",
        "threads --from 0.5s",
        runner=ON_ONE_CPU,
    ),
    "fixed game": game("--calibrate none", 0, 0),
    "late game": game("", 0.2, 0),
    "awaited game": game("", 0, 0.2),
    "fixed attached game": attached_game("--calibrate none"),
    "attached game": attached_game(""),
    "precise": record("--events cycles:ppp", "split 0.1"),
    "memory": record("--config memory", "split 0.1"),
    "branches": record("--config branches", "split 0.1"),
    "batch": "ebs calibrate batch.xml --output-dir out --format json >rows; cat rows",
}


@pytest.fixture(scope="module", params=[pytest.param("guest", marks=pytest.mark.guest), "host"])
def ran(request, programs):
    if request.param == "guest":
        return guest.boot(COMMANDS, "--icount", files=FILES)
    with tempfile.TemporaryDirectory(prefix="ebs-test-") as name:
        ebs = Ebs(programs, Path(name))
        if not any(row["name"] == "cycles" for row in ebs.json("events", "cycles", "--usable")):
            pytest.skip("this machine has no hardware PMU, or a hybrid one")
        if PARANOID > 2 or len(CPUS) < 2:
            pytest.skip("needs two CPUs, and perf_event_paranoid at most 2")
        return guest.on_host(ebs, COMMANDS, FILES)


@pytest.mark.parametrize("who", ["split", "user"])
def test_cycles_find_a_known_split(ran, who):
    _, info, rows = ran[who].json()
    (event,) = info["events"]
    assert event["name"] == "cycles" and not notices_with(info, "cpu-clock")
    assert_split(rows)


def test_instructions_are_counted_exactly(ran):
    truth, info = ran["instructions"].json()
    start_up = info["events"][0]["counted"] - truth["instructions"]
    assert 0 <= start_up < 1_000_000


def test_samples_that_disagree_with_the_counter_are_pointed_out(ran):
    """QEMU drops some of this event's interrupts; a real PMU should not."""
    _, info = ran["instructions"].json()
    (event,) = info["events"]
    disagree = abs(event["estimated"] / event["counted"] - 1) > 0.1
    assert bool(notices_with(info, "instructions:u", "%")) == disagree, info


def test_multiplexed_events_of_a_migrating_thread_match_one_that_kept_its_counter(ran):
    _, info = ran["migrating"].json()
    events = events_of(info)
    whole = events.pop("cycles:D")
    assert whole["running_pct"] > 99
    for event in events.values():
        assert 5 < event["running_pct"] < 90
        assert event["counted"] == pytest.approx(whole["counted"], rel=0.1)
        assert event["estimated"] == pytest.approx(whole["counted"], rel=0.1)


def test_the_events_of_a_ratio_take_their_turns_together(ran):
    _, info, rows = ran["ratio"].json()
    events = events_of(info)
    assert events["c0"]["running_pct"] < 95
    assert events["c0"]["running_pct"] == pytest.approx(events["c6"]["running_pct"], abs=0.2)
    (ratio,) = [row for row in rows if (row["function"], row["event"]) == ("count_down", "one")]
    assert ratio["self"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "name, fixed",
    [
        ("late game", "fixed game"),
        ("awaited game", "fixed game"),
        ("attached game", "fixed attached game"),
    ],
)
def test_calibrated_cycles_leave_switches_as_cheap_as_a_fixed_value(ran, request, name, fixed):
    truth, info = ran[name].json()
    (event,) = info["events"]
    assert event["calibrated"]
    assert event["estimated"] == pytest.approx(event["counted"], rel=0.1)
    if "guest" in request.node.name:  # only there is time as steady as a count
        assert truth["cpu_s"] <= 1.1 * ran[fixed].json()[0]["cpu_s"]


def test_calibration_reaches_the_rate_from_a_value_a_hundred_times_too_small(ran):
    _, info, rows, threads = ran["calibrated"].json()
    rate = sum(row["samples"] for row in rows) / sum(row["cpu_s"] for row in threads)
    assert rate == pytest.approx(500, rel=0.2)
    (event,) = info["events"]
    assert event["estimated"] == pytest.approx(
        event["counted"], rel=0.02 if info["host"] == "guest" else 0.1
    )


def test_precision_steps_down_and_says_so(ran):
    _, info = ran["precise"].json()
    (event,) = info["events"]
    assert event["samples"] > 0
    assert bool(notices_with(info, f"precision {event['precise']}, not 3")) == (
        event["precise"] < 3
    )


@pytest.mark.parametrize(
    "activity, wanted",
    [("memory", ["cache-misses", "dTLB-load-misses"]), ("branches", ["branch-misses"])],
)
def test_shipped_activities_sample_each_event_or_say_why_not(ran, activity, wanted):
    _, info = ran[activity].json()
    assert {"cycles", "instructions"} <= set(events_of(info))
    for name in wanted:
        assert (name in events_of(info)) != bool(notices_with(info, "optional event", f" {name}"))


def test_batch_calibration_counts_more_events_than_counters_in_full(ran):
    counts = {row["event"]: row["count"] for row in ran["batch"].json()[-1]}
    assert counts.pop("instructions:u") == pytest.approx(100e6, rel=0.01)
    assert len(counts) == len(COPIES) and min(counts.values()) > 10e6
    # All count cycles of the same work. In the guest a cycle is an instruction, so passes agree.
    host = ran["split"].json()[1]["host"]
    assert max(counts.values()) / min(counts.values()) < (1.02 if host == "guest" else 1.25), counts
