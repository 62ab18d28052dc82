"""What only the guest can show: other CPUs and kernels, offline CPUs, cpusets and sysctls."""

import os
import subprocess

import guest
import pytest
from guest import events_of, notices_with, record
from harness import SOURCE

pytestmark = [pytest.mark.guest, pytest.mark.unsanitized]

# From the Arm Architecture Reference Manual's list of common events.
ARM_TABLES = ["arm_n1", "arm_n2", "arm_v1", "arm_v2"]
ARM_CODES = {
    "L1D_CACHE_REFILL": 0x03,
    "INST_RETIRED": 0x08,
    "BR_MIS_PRED_RETIRED": 0x22,
    "STALL_BACKEND": 0x24,
    "LL_CACHE_MISS_RD": 0x37,
}

# Two kinds of core, both served by the one PMU that the guest has.
MAKE_HYBRID = """
devices=sys/bus/event_source/devices
for core in little:0 big:1; do
    pmu=hybrid/$devices/armv8_${core%:*}
    mkdir -p $pmu
    cat /$devices/armv8*/type >$pmu/type
    echo ${core#*:} >$pmu/cpus
done
export EBS_FSROOT=$PWD/hybrid
"""

FILES = {
    "same.xml": """<activity><sampling stacks="none"><event name="cycles"/><event name="r11"/>
        <ratio name="same" of="r11" per="cycles"/></sampling></activity>"""
}


def with_sysctl(name, value, command):
    return (
        f"old=$(sysctl -n kernel.{name}); trap 'sysctl -qw kernel.{name}=$old' EXIT; "
        f"sysctl -qw kernel.{name}={value}; {command}"
    )


DOCTOR = "ebs doctor --format json || true"
FIXED = "--stacks none --sample-after 1000003"

COMMANDS = {
    "offline": record(f"{FIXED} --events cycles", "retire 300 2", "report --by cpu"),
    "offline mask": "ebs run --cpus system:3 -- true",
    "unknown CPU": record(f"{FIXED} --events cycles,armv8_pmuv3/cpu_cycles/", "split 0.2"),
    "unsupported": "ebs run --events cycles,cache-misses -- touch started || test -e started",
    "never counts": record("--events cycles,r08", "split 0.3"),
    "hybrid": MAKE_HYBRID + record("--config same.xml", "retire 600 2", "report --by cpu"),
    "hybrid mask": MAKE_HYBRID + record(f"{FIXED} --cpus 1 --events cycles", "retire 100 2"),
    "codes": "; ".join(
        f"LIBPFM_FORCE_PMU={table} ebs events --format json" for table in ARM_TABLES
    ),
    "doctor": DOCTOR,
    "watchdog": f"""mkdir -p watched/proc/sys/kernel; ln -s /sys watched/sys
        echo 1 >watched/proc/sys/kernel/nmi_watchdog; EBS_FSROOT=$PWD/watched {DOCTOR}""",
    "kptr": with_sysctl("kptr_restrict", 2, DOCTOR),
    "kernel by name": "as-user ebs run --events cycles:k -- true",
    "silent": "as-user ebs run --events context-switches -- true",
    "shut out": with_sysctl("perf_event_paranoid", 3, "as-user ebs run -- true"),
    **{
        f"paranoid {level}": with_sysctl("perf_event_paranoid", level, f"as-user {DOCTOR}")
        for level in (0, 1, 2, 3)
    },
    # Last, since it leaves the guest changed.
    "remedy": f"""as-user ebs doctor | grep ' wakers:' | grep -o '`sudo [^`]*' | cut -c7- >steps
        sed -i 's/$(id -g)/1000/' steps; sh -e steps >/dev/null; as-user {DOCTOR}""",
}


@pytest.fixture(scope="module")
def ran():
    """A CPU that libpfm4 does not know, with CPUs 2 and 3 never brought online."""
    return guest.boot(COMMANDS, "--cpu=max", "--smp=4", "--append=maxcpus=2", files=FILES)


def checks(outcome):
    return {row["check"]: row for row in outcome.json()[0]}


def test_cpus_that_are_offline_at_the_start(ran):
    _, info, rows = ran["offline"].json()
    assert info["cpus"] == [0, 1] and {row["cpu"] for row in rows} == {0, 1}
    assert ran["offline mask"].status == 2 and "offline" in ran["offline mask"].stderr


def test_a_cpu_newer_than_libpfm4_has_generic_and_sysfs_events(ran):
    _, info = ran["unknown CPU"].json()
    assert [event["samples"] > 0 for event in info["events"]] == [True, True]


def test_an_unsupported_event_is_refused_before_anything_starts(ran):
    assert ran["unsupported"].status == 1
    assert "cannot sample cache-misses: this CPU does not have it" in ran["unsupported"].stderr


def test_an_event_that_never_counts_gets_a_notice_with_the_cause(ran):
    _, info = ran["never counts"].json()
    assert events_of(info)["r08"]["counted"] == 0
    assert notices_with(info, "r08", "never counted") and notices_with(info, "r08", "implemented")
    assert not notices_with(info, "cycles", "never")


def test_hybrid_events_stay_on_their_own_cores(ran):
    _, info, rows = ran["hybrid"].json()
    sampled = {(row["event"], row["cpu"]) for row in rows if row["self"]}
    assert sampled == {
        (f"armv8_{kind}/{name}/", cpu)
        for kind, cpu in (("little", 0), ("big", 1))
        for name in ("cycles", "r11", "same")
    }
    assert list(events_of(ran["hybrid mask"].json()[1])) == ["armv8_big/cycles/"]


def test_encodings_are_arms(ran):
    listings = ran["codes"].json()
    assert len(listings) == len(ARM_TABLES)
    for rows in listings:
        codes = {row["name"]: row["encoding"] for row in rows if row["name"] in ARM_CODES}
        assert codes == {name: f"type=4,config={code:#x}" for name, code in ARM_CODES.items()}


def test_doctor_finds_the_pmu_and_kptr_restrict(ran):
    assert "7 counters" in checks(ran["doctor"])["hardware-pmu"]["finding"]
    assert "6 counters" in checks(ran["watchdog"])["hardware-pmu"]["finding"]
    assert checks(ran["doctor"])["kernel-symbols"]["status"] == "ok"
    assert "kernel.kptr_restrict=1" in checks(ran["kptr"])["kernel-symbols"]["remedy"]


@pytest.mark.parametrize("level", [0, 1, 2, 3])
def test_each_remedy_for_paranoia_is_the_least_that_works(ran, level):
    found = checks(ran[f"paranoid {level}"])
    for name, needed in (("own-processes", 2), ("kernel-code", 1), ("system-wide", 0)):
        assert (found[name]["status"] == "ok") == (level <= needed)
        if needed < level and found[name]["status"] != "unknown":
            assert f"kernel.perf_event_paranoid={needed}`" in found[name]["remedy"]


def test_the_remedy_for_wakers_works_as_printed(ran):
    assert checks(ran["paranoid 2"])["wakers"]["status"] == "limited"
    assert checks(ran["remedy"])["wakers"]["status"] == "ok"


def test_run_gives_the_doctors_advice(ran):
    assert ran["shut out"].status == 125
    assert checks(ran["paranoid 3"])["own-processes"]["remedy"] in ran["shut out"].stderr
    for name in ("kernel by name", "silent"):
        assert ran[name].status == 2
        assert checks(ran["paranoid 2"])["kernel-code"]["remedy"] in ran[name].stderr


def test_linux_5_10():
    cache = os.environ.get("EBS_GUEST_CACHE", SOURCE / "build/guest")
    fetch = [SOURCE / "tests/guest/fetch", cache, "kernel", "bullseye"]
    if subprocess.run(fetch, capture_output=True).returncode:
        pytest.skip("this machine's mirror does not serve Debian 11's kernel")
    commands = {
        who: record("--events cycles --rate 4000", "split 0.7", "report", "threads", runner=runner)
        for who, runner in (("root", ""), ("user", "as-user"))
    }
    for outcome in guest.boot(commands, "--icount", "--smp=1", "--kernel=bullseye").values():
        truth, info, rows, threads = outcome.json()
        assert info["complete"] and info["complete_stacks"] > 0.95 * info["samples"]
        assert threads[0]["cpu_s"] == pytest.approx(truth["cpu_s"], rel=0.05)
        guest.assert_split(rows)


@pytest.mark.slow
def test_indexes_in_a_batch_job_on_64_cpus():
    job = """
        echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
        mkdir /sys/fs/cgroup/job
        echo 33,39,40,51 >/sys/fs/cgroup/job/cpuset.cpus
        echo $$ >/sys/fs/cgroup/job/cgroup.procs
    """
    run = record(f"{FIXED} --cpus index:0-1", "retire 400 4", "report --by cpu", runner="as-user")
    _, info, rows = guest.boot({"job": job + run}, "--smp=64", "--icount")["job"].json()
    assert info["cpus"] == [33, 39] and list(events_of(info)) == ["cycles"]
    assert {row["cpu"] for row in rows} == {33, 39}
