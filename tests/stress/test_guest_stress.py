"""What cannot be done to this machine is done to the guest."""

import pytest
from guest import boot, notices_with, record
from pytest import approx
from storms import EVERY_FAULT, check_accounts

pytestmark = pytest.mark.guest

RUN = f"ebs run {' '.join(EVERY_FAULT)}"
CPU = "/sys/devices/system/cpu/cpu1/online"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
LEVELS = (-1, 0, 1, 2, 3)
NOTHING_IS_LEFT = "! pidof ebs signal-witness storm >&2"


def scenario(run, meanwhile=":"):
    """`run` starts a steady storm under ebs, which ends once `meanwhile` is done. Prints the
    storm's truth and the result's info."""
    return f"""rm -f r000.ebs failed
        (until [ -e r000.ebs ] || [ -e failed ]; do sleep 0.1; done
            sleep 0.5; {meanwhile}; sleep 0.5) | {{ {run} storm steady 5 >truth || touch failed; }}
        [ ! -e failed ]
        tail -n 1 truth; ebs info r000.ebs --format json; {NOTHING_IS_LEFT}"""


def check(outcome):
    truth, info = outcome.json()
    check_accounts(info)
    assert info["events"][0]["counted"] >= truth["faults"] > 0
    return info


ON_CPU_1 = "-- taskset -c 1"
STOP = "kill -STOP $(pidof ebs); sleep 4; kill -CONT $(pidof ebs)"
OFFLINE = {
    "root": scenario(f"{RUN} {ON_CPU_1}", f"echo 0 >{CPU}"),
    "user": scenario(f"as-user {RUN} {ON_CPU_1}", f"echo 0 >{CPU}"),
    "system-wide": scenario(f"{RUN} --system-wide {ON_CPU_1}", f"echo 0 >{CPU}"),
    "and back": scenario(
        f"{RUN} {ON_CPU_1}",
        f"echo 0 >{CPU}; sleep 2; echo 1 >{CPU}; taskset -p 2 $(pidof storm) >&2",
    ),
}

BLINK = f"sh -c 'sleep 0.3; echo 0 >{CPU}; echo 1 >{CPU}; sleep 2.5; taskset -c 1 split 1'"
CLOCK = "--events cpu-clock --rate 50 --stacks none"
RETURNS = {
    "blink": record(CLOCK, BLINK, "threads", "report --by thread"),
    "blink, system-wide": record(f"{CLOCK} --system-wide", BLINK, "threads", "report --by thread"),
    "blink, no samples": record("--events none", BLINK, "threads"),
}


@pytest.fixture(scope="module")
def guest():
    commands = {name: f"echo 1 >{CPU}; {command}" for name, command in (OFFLINE | RETURNS).items()}
    for level in LEVELS:
        prepare = f"echo 1 >{CPU}; echo {level} >{PARANOID}"
        commands[f"root at {level}"] = f"{prepare}; " + scenario(f"{RUN} --")
        commands[f"user at {level}"] = scenario(f"as-user {RUN} --")
    commands["user at 3"] = f"as-user {RUN} -- echo started || echo $?; {NOTHING_IS_LEFT}"
    return boot(commands)


@pytest.mark.parametrize("name", OFFLINE)
def test_a_cpu_is_taken_offline(guest, name):
    info = check(guest[name])
    assert any("went offline" in notice for notice in info["notices"])


@pytest.mark.parametrize("name", RETURNS)
def test_a_cpu_that_comes_back_is_recorded_again(guest, name):
    _, info, threads, *report = guest[name].json()
    assert notices_with(info, "CPU 1 went offline and came back")
    assert {gap["cpu"] for gap in info["gaps"]} == {1}
    assert sum(row["cpu_s"] for row in threads if row["name"] == "split") == approx(1, abs=0.25)
    for rows in report:
        assert sum(row["self"] for row in rows if row["name"] == "split") == approx(1e9, rel=0.25)


@pytest.mark.parametrize("level", LEVELS)
def test_root_at_each_paranoid_level(guest, level):
    info = check(guest[f"root at {level}"])
    assert info["events"][0]["kernel"] and info["has_next_threads"]


@pytest.mark.parametrize("level", LEVELS[:-1])
def test_a_user_gets_what_each_paranoid_level_allows(guest, level):
    info = check(guest[f"user at {level}"])
    assert info["has_switches"]
    assert info["events"][0]["kernel"] == (level <= 1)
    assert info["has_next_threads"] == (level <= 0)


def test_a_user_who_is_shut_out_is_told_the_remedy(guest):
    outcome = guest["user at 3"]
    assert outcome.status == 0 and outcome.stdout in ("2\n", "125\n")
    assert "perf_event_paranoid" in outcome.stderr


OLD_KERNEL = {
    "root": scenario(f"{RUN} --"),
    "user": scenario(f"as-user {RUN} --"),
    "stopped": scenario(f"{RUN} --stacks dwarf --", STOP),
    "cycles": "ebs run -o cycles.ebs -- split 1 >&2; ebs info cycles.ebs --format json",
}


@pytest.fixture(scope="module")
def old_guest():
    """Debian 11's Linux 5.10, which cannot count an event's losses."""
    return boot(OLD_KERNEL, "--kernel", "bullseye")


@pytest.mark.parametrize("name", ["root", "user", "stopped"])
def test_the_oldest_kernel(old_guest, name):
    info = check(old_guest[name])
    assert "5.10" in info["kernel"]
    assert info["lost_samples"] > 0 or name != "stopped"


def test_hardware_stacks_on_the_oldest_kernel(old_guest):
    (info,) = old_guest["cycles"].json()
    assert info["complete"] and info["events"][0]["name"] == "cycles"
    assert info["complete_stacks"] > info["samples"] / 2
