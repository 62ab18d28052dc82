"""ebs events: names, encodings, and what opens."""

import csv
import io
import platform
import resource

import pytest
import sysfs
from guest import write_files
from machine import needs_tracepoints

# From Intel's perfmon event lists and AMD's Processor Programming References.
VENDOR_CODES = [
    ("skx", "DTLB_LOAD_MISSES.WALK_COMPLETED", "config=0xe08"),
    ("skx", "UOPS_ISSUED:ANY:c=1:i", "config=0x180010e"),
    ("skx", "MEM_INST_RETIRED:ALL_LOADS:upp", "config=0x81d0"),
    ("icx", "INST_RETIRED:ANY_P", "config=0xc0"),
    ("icx", "mem_load_retired.l3_miss", "config=0x20d1"),
    ("icx", "CYCLE_ACTIVITY:STALLS_L3_MISS", "config=0x60006a3"),
    ("icx", "BR_MISP_RETIRED:ALL_BRANCHES:P", "config=0xc5"),
    ("spr", "DTLB_LOAD_MISSES:WALK_COMPLETED", "config=0xe12"),
    ("spr", "TOPDOWN:SLOTS_P", "config=0x1a4"),
    ("spr", "FRONTEND_RETIRED:DSB_MISS", "config=0x1c6,config1=0x11"),
    ("hsw", "L2_LINES_IN:I", "config=0x1f1"),
    ("amd64_fam17h_zen2", "CYCLES_NOT_IN_HALT", "config=0x76"),
    ("amd64_fam19h_zen3", "RETIRED_INSTRUCTIONS:u:period=1009", "config=0xc0"),
    ("amd64_fam19h_zen3", "RETIRED_FUSED_INSTRUCTIONS", "config=0x1000000d0"),
    ("amd64_fam19h_zen4", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED", "config=0xc3"),
]

needs_x86 = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="libpfm4 has the x86 tables only on x86"
)


def by_name(ebs, *arguments, **options):
    return {row["name"]: row for row in ebs.json("events", *arguments, **options)}


def machine(ebs, files):
    write_files(ebs.folder / "root", files)
    return {"EBS_FSROOT": str(ebs.folder / "root")}


def encodings(ebs, name, env):
    rows = ebs.json("events", name, env=env)
    return {row["name"]: row["encoding"] for row in rows if row["kind"] != "group"}


@needs_x86
@pytest.mark.parametrize("table, name, code", VENDOR_CODES)
def test_encodings_are_the_vendors(ebs, table, name, code):
    env = {"LIBPFM_FORCE_PMU": table, **machine(ebs, sysfs.pmu("cpu", 4))}
    assert ebs.json("events", name, env=env)[0]["encoding"] == f"type=4,{code}"


@needs_x86
def test_a_wrong_unit_mask_gets_the_nearest(ebs):
    env = {"LIBPFM_FORCE_PMU": "icx"}
    assert "L3_MISS?" in ebs("events", "MEM_LOAD_RETIRED:L3_MIZS", env=env, status=1).stderr
    assert "INST_RETIRED:ANY" in ebs("events", "INST_RETIRD:ANY", env=env, status=1).stderr


def test_the_listing_says_what_opens(any_ebs):
    rows = by_name(any_ebs)
    assert rows["cpu-clock"]["usable"] and rows["page-faults"]["usable"]
    assert rows["page-faults"]["encoding"] == "type=1,config=0x2"
    assert rows["faults"]["kind"] == "group" and rows["faults"]["usable"]
    assert all(row["note"] for row in rows.values() if not row["usable"])
    assert {row["usable"] for row in any_ebs.json("events", "--usable")} == {True}


def test_events_of_the_kernel_are_not_offered_to_who_cannot_see_it(user_ebs):
    rows = by_name(user_ebs)
    hidden = "user code only" in (rows["page-faults"]["note"] or "")
    assert rows["context-switches"]["usable"] != hidden
    assert user_ebs.json("events", "page-faults:k")[0]["usable"] != hidden
    assert not user_ebs.json("events", "context-switches:u")[0]["usable"]


@pytest.mark.unsanitized
def test_a_full_listing_takes_under_a_second_of_cpu(ebs):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert len(ebs.json("events", env={"LIBPFM_FORCE_PMU": "skx"})) > 50
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime < 1


def test_search_covers_names_and_descriptions(ebs):
    assert "major-faults" in by_name(ebs, "WAITED for i/o")
    assert "dTLB-load-misses" in by_name(ebs, "dtlb*misses")
    assert "cycles" not in by_name(ebs, "dtlb*misses")
    rows = list(csv.DictReader(io.StringIO(ebs("events", "task-clock", "--format", "csv").stdout)))
    assert [(row["name"], row["usable"]) for row in rows if row["kind"] != "group"] == [
        ("task-clock", "true")
    ]
    assert "did you mean cycles?" in ebs("events", "cylces", status=1).stderr


@needs_tracepoints
def test_tracepoints_are_found_without_changing_mounts(ebs):
    mounts = open("/proc/self/mounts").read().count("tracefs")
    row = by_name(ebs, "sched:sched_switch")["sched:sched_switch"]
    assert row["usable"] and row["kind"] == "tracepoint"
    assert open("/proc/self/mounts").read().count("tracefs") == mounts


def test_an_event_file_of_ones_own(ebs):
    text = '<events><group name="mine"><event name="page-faults"/></group></events>'
    (ebs.folder / "mine.xml").write_text(text)
    assert by_name(ebs, "mine", "--event-file", "mine.xml")["mine"]["usable"]


def test_intel_hybrid_has_one_event_for_each_kind_of_core(ebs):
    env = machine(ebs, sysfs.ALDER_LAKE)
    assert encodings(ebs, "instructions:u", env) == {
        "cpu_core/instructions/u": "type=0,config=0x400000001",
        "cpu_atom/instructions/u": "type=0,config=0xa00000001",
    }
    assert encodings(ebs, "cpu_atom/LLC-loads/", env) == {
        "cpu_atom/LLC-loads/": "type=3,config=0xa00000002"
    }
    assert encodings(ebs, "mem-loads:u", env) == {
        "cpu_core/mem-loads/u": "type=4,config=0x1cd,config1=0x3",
        "cpu_atom/mem-loads/u": "type=10,config=0x5d0,config1=0x3",
    }
    assert encodings(ebs, "slots:u", env) == {"cpu_core/slots/u": "type=4,config=0x400"}
    assert encodings(ebs, "cpu_core/mem-loads,ldlat=30/", env) == {
        "cpu_core/mem-loads,ldlat=30/": "type=4,config=0x1cd,config1=0x1e"
    }
    assert encodings(ebs, "page-faults:u", env) == {"page-faults:u": "type=1,config=0x2"}


def test_arm_has_as_many_events_as_kinds_of_core(ebs):
    env = machine(ebs, sysfs.BIG_LITTLE)
    assert encodings(ebs, "r0011", env) == {
        "armv8_cortex_a55/r0011/": "type=8,config=0x11",
        "armv8_cortex_a76/r0011/": "type=9,config=0x11",
        "armv8_cortex_x1/r0011/": "type=10,config=0x11",
    }
    assert len(encodings(ebs, "cpu/event=0x11/", env)) == 3


def test_terms_fill_split_fields_and_must_fit(ebs):
    env = machine(ebs, sysfs.ZEN)
    assert list(encodings(ebs, "cpu/event=0x1d0,umask=2,inv/", env).values()) == [
        "type=4,config=0x1008002d0"
    ]
    assert "12 bits" in ebs("events", "cpu/event=0x1000/", env=env, status=1).stderr
    assert "did you mean umask?" in ebs("events", "cpu/umsk=1/", env=env, status=1).stderr


def test_optional_events_missing_for_one_reason_share_a_notice(ebs):
    names = [f"software/config={code}/" for code in (97, 98, 99)]
    events = "".join(f'<event name="{name}" optional="true"/>' for name in ["cpu-clock", *names])
    (ebs.folder / "a.xml").write_text(f"<activity><sampling>{events}</sampling></activity>")
    (notice,) = [line for line in ebs("check", "a.xml").stderr.splitlines() if "optional" in line]
    assert f"events {', '.join(names)} are left out: this kernel does not have" in notice
