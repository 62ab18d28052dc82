"""Top-down: each CPU's table, its formulas on published counts, and its codes."""

import json
import os
import xml.etree.ElementTree as xml
from pathlib import Path

import guest
import pytest
from harness import SOURCE, needs_two_cpus
from processors import MEMORY, PROCESSORS, On, intel
from scripted import Script

pytestmark = needs_two_cpus

LEVEL_1 = ["frontend_bound", "bad_speculation", "backend_bound", "retiring"]
TABLES = sorted((SOURCE / "configs/cpus").glob("*.xml"))
SLOTS, FIRST_FRACTION = 0x400, 0x8000


def plan(ebs, processor, counting):
    """`ebs info` of top-down on that processor."""
    on = On(ebs, processor)
    if not counting:
        return on.record("--config", "topdown")
    on("stat", "--metrics", "topdown", "-o", "r.ebs", "--", "true")
    return ebs.info("r.ebs")


def as_result(info, functions):
    """A result with these metrics, in which each function has the given counts. Keys are codes."""
    events = [{"name": each["name"], "requested": "", "period": 1} for each in info["events"]]
    result = Script(events, metrics=info["metrics"])
    for function, counts in functions.items():
        for index, event in enumerate(info["events"]):
            code = int((event["encoding"] or "").partition("config=")[2] or "-1", 16)
            count = counts.get(event["name"], counts.get(code, 0))
            result.sample(function, 25, event=index, weight=round(count * 1000 / 25))
    return result


def values(ebs, info, counts):
    name = as_result(info, {"f": counts}).write(ebs, "counts.ebs")
    return {row["event"]: row["self"] for row in ebs.json("report", name)}


@pytest.mark.parametrize("counting", [False, True])
@pytest.mark.parametrize("processor", sorted(set(PROCESSORS) - {"haswell", "zen2", "neoverse-n1"}))
def test_each_cpu_gets_its_levels(ebs, processor, counting):
    info = plan(ebs, processor, counting)
    parents = {metric["name"]: metric["parent"] for metric in info["metrics"]}
    for form in ["cpu_core/{}/", "cpu_atom/{}/"] if "-lake" in processor else ["{}"]:
        assert all(parents[form.format(name)] is None for name in LEVEL_1)
        if "neoverse" not in processor:
            assert parents[form.format("core_bound")] == form.format("backend_bound")
    assert not [notice for notice in info["notices"] if "left out" in notice or "table" in notice]


def test_an_unknown_cpu_gets_what_generic_events_allow_and_a_notice(ebs):
    info = plan(ebs, "zen2", counting=False)
    assert [metric["name"] for metric in info["metrics"]] == ["ipc", "frontend_bound"]
    assert guest.notices_with(info, "no top-down table", "AuthenticAMD-23-31-1")
    n1 = plan(ebs, "neoverse-n1", counting=True)
    assert [metric["name"] for metric in n1["metrics"]] == ["frontend_bound", "backend_bound"]


@pytest.mark.parametrize("processor", ["icelake", "sapphire-rapids", "alder-lake"])
def test_slots_lead_the_fractions_however_they_are_asked_for(ebs, processor):
    on = On(ebs, processor)
    for options in [], ["-e", "cycles,topdown-retiring"], ["-e", "topdown-retiring,slots"]:
        on("stat", *options, "--", "true")
        groups = [each.group for each in on.requests() if FIRST_FRACTION in each.group]
        assert groups and all(group[0] == SLOTS for group in groups)


def test_a_virtual_machine_without_the_fractions_counts_ordinary_events(ebs):
    info = plan(ebs, intel(0x8F, "golden-cove", MEMORY), counting=True)
    assert "TOPDOWN.SLOTS_P" in guest.events_of(info) and len(info["metrics"]) == 12


def intel_counts(*counts):
    names = "slots topdown-retiring topdown-bad-spec topdown-fe-bound topdown-be-bound".split()
    return dict(zip([*names, "INT_MISC.UOP_DROPPING", "INT_MISC.CLEARS_COUNT"], counts))


def zen_counts(*counts):
    return dict(zip(["cycles", 0x7AA, 0xC1, 0x1000001A0, 0x100001EA0], counts))


# The N2's events were counted in three groups, each with cycles of its own.
N2_CYCLES = 3408960257
N2 = {"cycles": N2_CYCLES, 0x3F: 19576079610, 0x3A: 876324270, 0x3B: 877673452}
N2[0x3E], N2[0x3D] = 7961814801 * N2_CYCLES / 3406548064, 11746647747 * N2_CYCLES / 3415528440

# Counts and shares from published transcripts of `perf stat`.
PUBLISHED = {
    "icelake": (
        intel_counts(7977430, 1188793, 688248, 3159687, 2940699, 6188, 9749),
        [39.5, 8.1, 37.5, 14.9],
    ),
    "sapphire-rapids": (
        intel_counts(751979445222, 286047083084, 5897878000, 14744695003, 445289789131, 138674397),
        [1.9, 0.8, 59.2, 38.0],
    ),
    "zen4": (
        zen_counts(44116386583, 219730483625, 214351198437, 5543991665, 39403115284),
        [2.1, 2.0, 14.9, 81.0],
    ),
    "zen5": (
        zen_counts(16835340004, 152510727, 145556518, 299934689, 134229711115),
        [0.2, 0.0, 99.6, 0.1],
    ),
    "neoverse-n2-early": (N2, [26.7, 0.0, 68.8, 5.1]),
}


@pytest.mark.parametrize("processor", PUBLISHED)
def test_formulas_give_the_published_shares(ebs, processor):
    counts, shares = PUBLISHED[processor]
    found = values(ebs, plan(ebs, processor, counting=True), counts)
    assert [found[name] for name in LEVEL_1] == pytest.approx(shares, abs=0.1)


# No counts are published for these. Each is worked by hand from the vendor's formula, for shares of
# 20, 10, 30 and 40%.
SKYLAKE = {"cycles": 1000, 0x19C: 800, 0x10E: 1800, 0x2C2: 1600, 0x10D: 50}
ARM = {"cycles": 1000, 0x3A: 900, 0x3B: 1000, 0x10: 10}
WITH_SMT = PROCESSORS["skylake"].having({"sys/devices/system/cpu/smt/active": "1\n"})
SAMPLED = {0x1A4: 6000, 0x19C: 1260, 0x10AD: 60, 0x2A4: 1800, 0x2C2: 2400}
WORKED = [
    ("skylake", SKYLAKE),
    (WITH_SMT, {**SKYLAKE, "cycles": 1600, 0x23C: 25, 0x13C: 100}),
    ("icelake", {**SAMPLED, 0x100D: 60, 0x2A4: 1750, 0x104010D: 10}),
    ("sapphire-rapids", SAMPLED),
    (intel(0xC6, "golden-cove", MEMORY), {**SAMPLED, 0x19C: 1200}),
    (intel(0xBE, "gracemont", {}), {"cycles": 1000, 0x71: 1000, 0x74: 1500, 0xC2: 2000}),
    (intel(0xAF, "gracemont", {}), {"cycles": 100, 0x71: 120, 0x73: 60, 0x74: 180, 0x72: 240}),
    (intel(0xDD, "gracemont", {}), {"cycles": 100, 0x19C: 160, 0x73: 80, 0x2A4: 240, 0x2C2: 320}),
    ("neoverse-n2", {**ARM, 0x3A: 400, 0x3B: 460, 0x3F: 2700, 0x3E: 1050, 0x3D: 1650}),
    ("neoverse-v1", {**ARM, 0x3A: 400, 0x3B: 460, 0x3F: 4320, 0x3E: 1920, 0x3D: 2400}),
    ("neoverse-v2", {**ARM, 0x3A: 400, 0x3B: 460, 0x3F: 4320, 0x3E: 1680, 0x3D: 2640}),
]


@pytest.mark.parametrize("processor, counts", WORKED)
def test_formulas_give_shares_that_were_worked_by_hand(ebs, processor, counts):
    found = values(ebs, plan(ebs, processor, counting=False), counts)
    assert [found[name] for name in LEVEL_1] == pytest.approx([20, 10, 30, 40], abs=0.01)


def test_each_hot_function_gets_its_split_a_sentence_and_a_next_step(ebs):
    chase = {0x1A4: 6000, 0x19C: 60, 0x2A4: 5400, 0x10A4: 4800, 0x2C2: 480, "cycles": 1000}
    guess = {0x1A4: 3000, 0x19C: 600, 0x2A4: 150, 0x8A4: 1470, 0x2C2: 750, "cycles": 500}
    info = plan(ebs, "sapphire-rapids", counting=False)
    name = as_result(info, {"chase": chase, "guess": guess}).write(ebs, "s.ebs")
    text = ebs("report", name).stdout
    assert text.split("\n")[0].split()[-6:] == [*LEVEL_1, "module", "function"]
    first, after_first, second, after_second = text.split("\n\n")[1].splitlines()
    assert first.startswith("In chase") and "backend_bound, 90.0%" in first
    assert "memory_bound, 80.0%" in first and "--config memory-access" in after_first
    assert second.startswith("In guess") and "branch_mispredicts, 49.0%" in second
    assert "--config branches" in after_second
    parts = ebs("report", name, "--event", "backend_bound").stdout.split("\n")[0].split()
    assert parts[-5:-2] == ["backend_bound", "memory_bound", "core_bound"]


def table_codes(path):
    """From each event's name to its terms."""
    terms = {}
    for event in xml.parse(path).iterfind(".//event[@code]"):
        pairs = (term.split("=") for term in event.get("code").split(","))
        terms[event.get("name")] = {key: int(value, 0) for key, value in pairs if int(value, 0)}
    return terms


# What the vendor calls an event, where the table has another name.
VENDOR_NAMES = {
    "stalled-cycles-backend": ("CYCLE_ACTIVITY.STALLS_TOTAL",),
    "stalled-cycles-frontend": (
        "IDQ_BUBBLES.FETCH_LATENCY",
        "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE",
    ),
    "L1-dcache-load-misses": ("MEM_LOAD_UOPS_RETIRED.L1_MISS",),
    "UOPS_DECODED.DEC0_CYCLES": ("UOPS_DECODED.DEC0",),
    "de_no_dispatch_per_slot.no_ops_from_frontend_cycles": (
        "de_no_dispatch_per_slot.no_ops_from_frontend",
    ),
    "branches": ("BR_RETIRED",),
    "branch-misses": ("BR_MIS_PRED_RETIRED",),
}
FILLS = "near_cache dram_io_near far_cache dram_io_far alternate_memories".split()
UNIONS = {
    "LLC-load-misses": [f"ls_dmnd_fills_from_sys.{mask}" for mask in FILLS],
    "LLC-loads": [f"ls_dmnd_fills_from_sys.{mask}" for mask in [*FILLS, "local_ccx"]],
    "ls_dispatch.all": [f"ls_dispatch.{kind}_dispatch" for kind in ("ld", "store", "ld_st")],
}
KEYS = {"event": "EventCode", "umask": "UMask", "cmask": "CounterMask", "edge": "EdgeDetect"}


@pytest.mark.parametrize("table", TABLES, ids=lambda path: path.stem)
def test_codes_are_those_in_the_vendors_files(table):
    """EBS_VENDOR_EVENTS holds TABLE.CPU.json for each CPU of a table: a list of events in the form
    of Intel's perfmon files, which the kernel's pmu-events share."""
    if not os.environ.get("EBS_VENDOR_EVENTS"):
        pytest.skip("needs vendors' event lists: set EBS_VENDOR_EVENTS")
    files = sorted(Path(os.environ["EBS_VENDOR_EVENTS"]).glob(f"{table.stem}.*.json"))
    assert files
    for file in files:
        vendor = {
            event["EventName"]: {term: int(event.get(key, "0"), 0) for term, key in KEYS.items()}
            for event in json.loads(file.read_text())
        }
        for name, terms in table_codes(table).items():
            known = [each for each in VENDOR_NAMES.get(name, [name]) if each in vendor][:1]
            parts = [vendor[each] for each in UNIONS.get(name, known)]
            expected = {**parts[0], "umask": sum(part["umask"] for part in parts)}
            if name.lower().endswith("_cycles") and name in VENDOR_NAMES:
                expected["cmask"] = terms["cmask"]
            assert terms == {key: value for key, value in expected.items() if value}, (file, name)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize(
    "processor, table, libpfm",
    [("skylake", "skylake", "skl"), ("icelake", "icelake", "icl")]
    + [("sapphire-rapids", "golden-cove", "spr")],
)
def test_codes_are_those_in_libpfm4s_tables(ebs, processor, table, libpfm):
    on = On(ebs, PROCESSORS[processor].having(LIBPFM_FORCE_PMU=libpfm))
    planned = {each["name"]: each["encoding"] for each in plan(ebs, processor, False)["events"]}
    listed = json.loads(on("events", "--format", "json").stdout)
    known = {row["name"].replace(":", "."): row["encoding"] for row in listed}
    shared = [name for name in table_codes(SOURCE / f"configs/cpus/{table}.xml") if name in known]
    # libpfm4 4.13 leaves the event code out of most of TOPDOWN's encodings.
    shared = [name for name in shared if name in planned and not known[name].endswith("00")]
    assert len(shared) >= 5 and [planned[name] for name in shared] == [known[n] for n in shared]


# Under --icount a cycle is an instruction, and QEMU's stall events read zero.
QEMU_TABLE = """<events><cpu id="Arm-41-D07" width="4"/><group name="topdown">
<event name="cycles"/><event name="RETIRED" code="event=0x08"/>
<event name="STALLED" code="event=0x23"/><event name="CYCLES_AGAIN" code="event=0x11"/>
<metric name="frontend_bound" unit="%" formula="100 * {STALLED} / {cycles}"/>
<metric name="backend_bound" unit="%" formula="100 - frontend_bound - retiring"/>
<metric name="memory_bound" parent="backend_bound" unit="%"
        formula="60 * {CYCLES_AGAIN} / {cycles}"/>
<metric name="core_bound" parent="backend_bound" unit="%" formula="backend_bound - memory_bound"/>
<metric name="retiring" unit="%" formula="100 * {RETIRED} / (width * {cycles})"/>
</group></events>"""
TABLED = "export EBS_CPU_TABLES=tables; "
IN_GUEST = {
    "stat": TABLED + "ebs stat --format json --print-to out -- retire 100 >/dev/null; cat out",
    "run": TABLED + guest.record("--config topdown", "retire 600", "report"),
    "self-test": "ebs doctor --self-test --format json",
}


@pytest.fixture(scope="module")
def ran():
    return guest.boot(IN_GUEST, "--icount", files={"tables/qemu.xml": QEMU_TABLE})


@pytest.mark.guest
@pytest.mark.unsanitized
def test_stat_gives_level_1_from_a_table_in_the_guest(ran):
    found = {row["name"]: row["value"] for row in ran["stat"].json()[0]}
    assert [found[name] for name in ("frontend_bound", "backend_bound", "retiring")] == (
        pytest.approx([0, 75, 25], abs=0.5)
    )
    assert "memory_bound" not in found


@pytest.mark.guest
@pytest.mark.unsanitized
def test_run_gives_each_functions_split_in_the_guest(ran):
    _, _, rows = ran["run"].json()
    found = {row["event"]: row for row in rows if row["function"] == "count_down"}
    assert found["memory_bound"]["self"] == pytest.approx(60, abs=found["memory_bound"]["error"])
    assert "In count_down the largest part is backend_bound" in ran["run"].stderr
    assert "--config memory-access" in ran["run"].stderr


@pytest.mark.guest
@pytest.mark.unsanitized
def test_the_self_test_passes_in_the_guest(ran):
    passed = {row["test"] for row in ran["self-test"].json()[0] if row["status"] == "pass"}
    assert passed >= {"page-faults", "instructions", "sampling", "weights"}
