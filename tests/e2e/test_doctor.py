"""ebs doctor, under each limit that a test can set without changing the machine. The sysctls are
changed in the guest (test_hardware.py)."""

import json

import pytest
import sysfs
from guest import write_files
from harness import PARANOID, needs_root
from processors import On


def doctor(ebs, **options):
    return {row["check"]: row for row in ebs.json("doctor", **options)}


def test_every_gap_has_a_remedy(any_ebs):
    checks = doctor(any_ebs)
    assert checks["own-processes"]["status"] == checks["seccomp"]["status"] == "ok"
    text = any_ebs("doctor").stdout
    for check in checks.values():
        assert bool(check["remedy"]) == (check["status"] in ("limited", "blocked"))
        assert check["finding"] in text and (check["remedy"] or "") in text


def test_paranoia_is_named_where_it_binds(user_ebs):
    checks = doctor(user_ebs)
    for name, level in (("kernel-code", 1), ("system-wide", 0)):
        remedy = checks[name]["remedy"] or ""
        assert (f"sysctl kernel.perf_event_paranoid={level}" in remedy) == (PARANOID > level)


@pytest.mark.parametrize("answer", ["eperm", "enosys", "kill"])
def test_a_seccomp_filter_is_not_taken_for_paranoia(any_ebs, answer):
    checks = doctor(any_ebs, prefix=[any_ebs.tool("without_perf"), answer], status=1)
    assert [name for name in checks if checks[name]["status"] == "blocked"] == ["seccomp"]
    assert "seccomp=unconfined" in checks["seccomp"]["remedy"]
    assert checks["kernel-code"]["status"] == "unknown"


def test_a_filter_that_allows_the_call_is_not_blamed(user_ebs):
    assert doctor(user_ebs, prefix=[user_ebs.tool("without_perf"), "allow"]) == doctor(user_ebs)


@pytest.mark.skipif(PARANOID < 0, reason="perf_event_paranoid -1 lifts the limit")
def test_locked_memory(user_ebs):
    if int(open("/proc/sys/kernel/perf_event_mlock_kb").read()) > 1000:
        pytest.skip("perf_event_mlock_kb alone is enough here")
    check = doctor(user_ebs, prefix=["prlimit", "--memlock=65536"])["locked-memory"]
    assert check["status"] == "limited" and "64 KiB" in check["finding"]
    assert "ulimit -l" in check["remedy"]


def test_open_files(ebs):
    check = doctor(ebs, prefix=["prlimit", "--nofile=24"])["open-files"]
    assert check["status"] == "limited" and " 24 " in check["finding"]
    assert "--nofile" in check["remedy"]


@pytest.mark.parametrize(
    "pmus, watchdog, expected",
    [(sysfs.ZEN, 1, "limited"), (sysfs.ZEN, 0, "ok"), (sysfs.pmu("software", 1), 1, "ok")],
)
def test_the_watchdog_holds_a_counter_only_if_there_is_one(ebs, pmus, watchdog, expected):
    write_files(ebs.folder, {**pmus, "proc/sys/kernel/nmi_watchdog": f"{watchdog}\n"})
    checks = doctor(ebs, env={"EBS_FSROOT": str(ebs.folder)})
    assert checks["nmi-watchdog"]["status"] == expected
    assert ("nmi_watchdog=0" in (checks["nmi-watchdog"]["remedy"] or "")) == (expected != "ok")
    assert ("no hardware PMU" in checks["hardware-pmu"]["finding"]) == (pmus != sysfs.ZEN)


@pytest.mark.parametrize("answer", ["eperm", "enosys", "kill"])
def test_run_gives_the_same_advice_under_a_filter(any_ebs, answer):
    prefix = [any_ebs.tool("without_perf"), answer]
    remedy = doctor(any_ebs, prefix=prefix, status=1)["seccomp"]["remedy"]
    assert remedy in any_ebs("run", "--", "true", prefix=prefix, status=125).stderr


def test_run_gives_the_same_advice_when_out_of_files(ebs):
    prefix = ["prlimit", "--nofile=24"]
    events = ",".join(f"software/config=2,name=e{i}/" for i in range(24))
    failed = ebs("run", "--events", events, "--", "true", prefix=prefix, status=125)
    assert doctor(ebs, prefix=prefix)["open-files"]["remedy"] in failed.stderr


@needs_root
def test_above_paranoia_2_the_remedy_is_the_capability_that_debian_asks_for(ebs):
    write_files(ebs.folder, {"proc/sys/kernel/perf_event_paranoid": "3\n"})
    env = {"EBS_FSROOT": str(ebs.folder)}
    only_perfmon = doctor(ebs, env=env, prefix=["setpriv", "--bounding-set=-sys_admin"])
    assert "does not bind" not in only_perfmon["own-processes"]["finding"]
    filtered = doctor(ebs, env=env, prefix=[ebs.tool("without_perf"), "eperm"], status=1)
    assert "--cap-add SYS_ADMIN" in filtered["seccomp"]["remedy"]
    if PARANOID > 1:
        neither = doctor(ebs, env=env, prefix=["setpriv", "--bounding-set=-sys_admin,-perfmon"])
        assert "--cap-add SYS_ADMIN" in neither["kernel-code"]["remedy"]


def test_the_self_test_passes_or_says_what_is_lacking(any_ebs):
    tests = {row["test"]: row for row in any_ebs.json("doctor", "--self-test")}
    assert tests["page-faults"]["status"] == tests["sampling"]["status"] == "pass"
    assert all(row["found"] and row["cpu_id"] for row in tests.values())


def test_the_self_test_fails_on_a_pmu_that_counts_something_else(ebs):
    """The model's events all count nanoseconds."""
    done = On(ebs, "sapphire-rapids")("doctor", "--self-test", "--format", "json", status=1)
    failed = {row["test"] for row in json.loads(done.stdout) if row["status"] == "FAIL"}
    assert failed >= {"branch-misses", "cache-misses", "backend-bound", "precise-sampling"}
    assert failed >= {"data-addresses", "branch-records"} and "does not open" not in done.stdout
