"""Plans for processors that are not at hand, against their drivers' rules (tests/model/)."""

import ctypes
import os
import struct
import sys
from pathlib import Path

import pytest
from harness import finish, needs_root, needs_two_cpus
from processors import PROCESSORS, On, amd, hybrid, parse_attr

pytestmark = needs_two_cpus

SAMPLE_ADDR, SAMPLE_BRANCHES, SAMPLE_REGS, SAMPLE_STACK = 1 << 3, 1 << 11, 1 << 12, 1 << 13
SAMPLE_WEIGHT, SAMPLE_DATA_SRC, SAMPLE_WEIGHT_STRUCT = 1 << 14, 1 << 15, 1 << 24
HYBRID = ["cpu_core", "cpu_atom"]


def events_of(info):
    return {event["name"]: event for event in info["events"]}


def on_cores(processor, names):
    return [f"{pmu}/{name}/" for pmu in HYBRID for name in names] if "lake" in processor else names


def activity(ebs, body):
    (ebs.folder / "a.xml").write_text(f"<activity><sampling>{body}</sampling></activity>")
    return "a.xml"


@pytest.mark.parametrize("processor", ["sapphire-rapids", "alder-lake", "zen4", "neoverse-v1"])
@pytest.mark.parametrize(
    "config, ratios",
    [
        ("memory", ["ipc", "miss_rate", "l1_miss_rate", "tlb_miss_rate"]),
        ("branches", ["ipc", "branch_miss_rate"]),
    ],
)
def test_shipped_activities_give_every_ratio_from_one_group(any_ebs, processor, config, ratios):
    info = On(any_ebs, processor).record("--config", config)
    assert [ratio["name"] for ratio in info["ratios"]] == on_cores(processor, ratios)
    assert [text for text in info["notices"] if "left out" in text or "together" in text] == []


@pytest.mark.parametrize(
    "processor, group",
    [("sapphire-rapids", "stalls"), ("skylake", "stalls"), ("zen4", "llc"), ("zen5", "llc")],
)
def test_tables_fill_the_gaps_in_generic_events(ebs, processor, group):
    assert On(ebs, processor).record("--event-group", group)["ratios"]


def test_a_gap_that_no_table_fills_is_said(ebs):
    failed = On(ebs, "zen2")("check", "--event-group", "llc", status=2)
    assert "LLC-loads, LLC-load-misses are left out: this CPU does not have it" in failed.stderr


def test_the_tlb_miss_rate_on_zen_is_per_load_and_store(ebs):
    info = On(ebs, "zen4").record("--event-group", "tlb")
    assert events_of(info)[info["ratios"][0]["per"]]["encoding"] == "type=4,config=0x729"


def test_the_best_precision_is_3_alone_and_2_beside_a_rival(ebs):
    on = On(ebs, "sapphire-rapids")
    assert [event["precise"] for event in on.record("-e", "cycles:P,faults")["events"]] == [3, 0]
    assert [event["precise"] for event in on.record("-e", "cycles:P,branches:P")["events"]] == [
        2,
        2,
    ]


def test_turns_at_precision_3_are_not_blamed_on_the_watchdog(ebs):
    said = On(ebs, "sapphire-rapids")("check", "-e", "cycles:ppp,branches:ppp").stderr
    assert "precision 3 on one counter only" in said and "watchdog" not in said


@pytest.mark.parametrize(
    "processor, event, lowest",
    [("sapphire-rapids", "branch-misses:ppp", 128), ("haswell", "branch-misses", 32)],
)
def test_check_refuses_a_period_that_run_could_not_open(ebs, processor, event, lowest):
    on = On(ebs, processor)
    failed = on("check", "-e", event, "--sample-after", lowest - 1, status=2)
    assert f"give it at least {lowest}" in failed.stderr
    assert on.record("-e", event, "--sample-after", lowest)["events"][0]["sample_after"] == lowest


def test_the_best_precision_gives_way_to_a_low_period(ebs):
    on = On(ebs, "sapphire-rapids")
    best = on.record("-e", "branch-misses:P", "--sample-after", "11")["events"][0]
    assert (best["precise"], best["sample_after"]) == (2, 11)


def test_precision_steps_down_where_the_kernel_refuses_it_with_stacks(ebs):
    on = On(ebs, PROCESSORS["icelake"].having(PMU_MODEL_REFUSES_PRECISE_STACKS="1"))
    info = on.record("-e", "cycles:pp")
    assert info["events"][0]["precise"] == 0
    assert any("--stacks none" in notice for notice in info["notices"])
    assert on.record("-e", "cycles:pp", "--stacks", "none")["events"][0]["precise"] == 2


def shape(attr):
    """All of an attribute but what the run decides as it goes, and its place in a group."""
    copy = parse_attr(bytes(attr))
    copy.disabled = copy.enable_on_exec = 0
    copy.stack_bytes = bool(copy.stack_bytes)
    return bytes(copy)


@pytest.mark.parametrize("processor", ["sapphire-rapids", "alder-lake", "zen4", "neoverse-v1"])
@pytest.mark.parametrize(
    "options", [["--config", "branches"], ["-e", "cycles:P", "--sample-after", "1000000"]]
)
def test_run_opens_only_attributes_that_check_has_tried(ebs, processor, options):
    on = On(ebs, processor)
    on("check", *options, "--", "true")
    tried = {shape(attr) for attr in on.accepted()}
    count = len(on.requests())
    on.record(*options)
    opened = on.requests()[count:]
    assert opened and not any(request.errno for request in opened)
    assert {shape(request.attr) for request in opened} <= tried


@needs_root
def test_on_amd_precision_goes_to_ibs_unless_a_group_needs_the_event(ebs):
    on = On(ebs, "zen4")
    (alone,) = on.record("-e", "cycles:P", "--calibrate", "none")["events"]
    assert alone["precise"] == 2 and alone["sample_after"] % 16 == 0
    assert events_of(on.record("--config", "memory"))["cycles"]["precise"] == 0
    assert [0x76, 0xC0] in [request.group for request in on.requests()]


def test_ibs_serves_an_ordinary_user_once_the_kernel_can_filter(user_ebs):
    filtering = {"sys/bus/event_source/devices/ibs_op/format/swfilt": "config2:0\n"}
    for processor, precise in (amd(25, 0x11), 0), (amd(25, 0x11).having(filtering), 2):
        assert On(user_ebs, processor).record("-e", "cycles:uP")["events"][0]["precise"] == precise


@pytest.mark.parametrize("processor", ["sapphire-rapids", "zen4"])
def test_calibrate_counts_precise_events(ebs, processor):
    on = On(ebs, processor)
    on("calibrate", "--config", "memory", "--output-dir", "out", "--", "true")
    on("check", "out/memory.xml")
    config = activity(ebs, '<event name="cycles:pp"/>')
    on("calibrate", config, "--output-dir", "other", "--", "true")


def test_guests_are_left_out_unless_they_are_named(ebs):
    on = On(ebs, "skylake")
    for event, excluded in ("cycles", 1), ("cycles:G", 0), ("cycles:GH", 0):
        on("check", "-e", event)
        assert {attr.exclude_guest for attr in on.accepted()} == {excluded}


@pytest.mark.parametrize(
    "processor, table, name, code",
    [
        (hybrid(0xB7), "spr", "MEM_LOAD_RETIRED:L3_MISS", "type=4,config=0x20d1"),
        (amd(25, 0x61), "amd64_fam19h_zen4", "RETIRED_OPS", "type=4,config=0xc1"),
    ],
)
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_an_older_libpfm4_lends_the_table_of_the_same_core(ebs, processor, table, name, code):
    checks = {row["check"]: row for row in ebs.json("doctor")}
    own = checks["event-names"]["finding"].partition("CPU as ")[2].replace(" ", "")
    on = On(ebs, processor.having(LIBPFM_DISABLED_PMUS=own or "none"))
    assert f"its table {table} has the same core" in on("doctor").stdout
    assert [event["encoding"] for event in on.record("-e", name)["events"]] == [code]
    assert "FORCE" not in on("run", "-e", name, "--", "env").stdout


def test_a_top_down_fraction_cannot_be_sampled(ebs):
    failed = On(ebs, "icelake")("check", "-e", "topdown-retiring", status=2)
    assert "can only be counted" in failed.stderr and "--config topdown" in failed.stderr


MEMORY_FIELDS = SAMPLE_ADDR | SAMPLE_DATA_SRC | SAMPLE_WEIGHT


@needs_root
@pytest.mark.parametrize(
    "processor, names",
    [
        ("skylake", ["mem-loads", "mem-stores"]),
        ("sapphire-rapids", ["mem-loads", "mem-stores"]),
        ("alder-lake", [f"{pmu}/mem-{kind}/" for kind in ("loads", "stores") for pmu in HYBRID]),
        ("zen4", ["ibs_op"]),
    ],
)
def test_memory_accesses_come_from_the_pmu_where_it_has_them(ebs, processor, names):
    on = On(ebs, processor)
    assert list(events_of(on.record("--config", "memory-access"))) == names
    sampled = [attr for attr in on.accepted() if attr.period]
    assert all(attr.sample_type & MEMORY_FIELDS == MEMORY_FIELDS for attr in sampled)
    behind_aux = [0x8203, 0x1CD] in [request.group for request in on.requests()]
    assert behind_aux == (processor in ("sapphire-rapids", "alder-lake"))


@pytest.mark.parametrize(
    "processor, cause",
    [
        ("neoverse-v1", "neither PEBS nor IBS"),
        (amd(25, 0x11).having({"proc/sys/kernel/osrelease": "5.15.0\n"}), "Linux 6.1"),
    ],
)
def test_memory_accesses_come_from_the_timer_elsewhere(ebs, processor, cause):
    info = On(ebs, processor).record("--config", "memory-access")
    assert list(events_of(info)) == ["cpu-clock"]
    assert any(cause in notice and "registers" in notice for notice in info["notices"])


def test_addresses_count_for_more_than_a_precision_that_was_left_open(ebs):
    on = On(ebs, "skylake")
    assert on.record("--addresses", "-e", "cycles:P")["events"][0]["precise"] == 0
    assert "none of these" in on("check", "--addresses", "-e", "cycles:pp", status=2).stderr


@pytest.mark.parametrize("processor", ["skylake", "alder-lake", "zen4"])
def test_branch_records_are_asked_for_at_the_events_own_levels(any_ebs, processor):
    on = On(any_ebs, processor)
    on("check", "--branches", "-e", "cycles:P")
    attr = on.accepted()[-1]
    assert attr.sample_type & SAMPLE_BRANCHES
    assert attr.branch_sample_type == (0x9 if attr.exclude_kernel else 0xB)


@pytest.mark.parametrize(
    "processor, event, cause",
    [("zen2", "cycles", "gives none"), ("skylake", "cpu-clock", "add cycles")],
)
def test_branch_records_without_the_hardware_are_an_error(ebs, processor, event, cause):
    assert cause in On(ebs, processor)("check", "--branches", "-e", event, status=2).stderr


# Recordings from real processors: the options that ask ebs for the same, on the same kind of CPU.
RECORDED = [
    ("intel-callchains", "haswell", "-e cycles --rate 4000"),
    ("intel-throttle", "haswell", "-e cycles,instructions --sample-after 10000"),
    ("intel-pebs-lost-samples", "haswell", "-e cycles:pp,instructions:pp,branches:pp"),
    ("intel-pebs-load-latency", "skylake", "--addresses -e cpu/mem-loads,ldlat=64/pp"),
    ("intel-lbr-cycles", "skylake", "--branches -e cycles:u --rate 4000"),
    ("intel-lbr-gzip", "haswell", "--branches -e r534088"),
    ("amd-lbr", "zen4", "--branches -e rc4"),
    ("intel-switches", "skylake", "-e cycles --rate 4000"),
    ("intel-zstd2", "skylake", "-e cycles:uP --rate 4000"),
    ("intel-hybrid-raptor", hybrid(0xBA, atom_type=7), "-e cycles:ppp --rate 4000"),
    ("intel-hybrid-lunar", "lunar-lake", "-e cycles:uP --rate 4000"),
    ("amd-zstd-switches", "zen2", "-e cycles --rate 4000"),
    ("arm64-two-processes", "neoverse-n1", "-e cycles:u --rate 4000"),
]


def recorded_attrs(name):
    """Those of its hardware events."""
    if not os.environ.get("EBS_RECORDINGS"):
        pytest.skip("needs recordings: set EBS_RECORDINGS")
    data = Path(os.environ["EBS_RECORDINGS"], f"{name}.data").read_bytes()
    step, start, size = struct.unpack_from("<QQQ", data, 16)
    attrs = [parse_attr(data[at : at + step - 16]) for at in range(start, start + size, step)]
    return [attr for attr in attrs if attr.type not in (1, 2)]


def what_is_sampled(attr):
    has_weight = bool(attr.sample_type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
    return (
        (attr.type, attr.config, attr.config1, attr.precise_ip, attr.freq, attr.period),
        (attr.exclude_user, attr.exclude_kernel, attr.exclude_hv),
        (attr.sample_type & SAMPLE_BRANCHES, has_weight and attr.sample_type & SAMPLE_DATA_SRC),
        attr.branch_sample_type & ~0x7,  # perf leaves the privilege levels to the kernel
    )


@needs_root
@pytest.mark.parametrize("name, processor, options", RECORDED, ids=[row[0] for row in RECORDED])
def test_plans_equal_what_real_kernels_accepted(ebs, name, processor, options):
    recorded = recorded_attrs(name)
    fixed = [] if recorded[0].freq else ["--sample-after", recorded[0].period]
    on = On(ebs, processor)
    on("check", *options.split(), *fixed, "--", "true")
    planned = on.accepted()[-len(recorded) :]
    assert sorted(map(what_is_sampled, planned)) == sorted(map(what_is_sampled, recorded))
    if recorded[0].registers and ("arm64" in name) == (os.uname().machine == "aarch64"):
        assert all(not attr.registers & ~recorded[0].registers for attr in planned)


OPEN_ALL = """
import ctypes, os, platform, sys
syscall = ctypes.CDLL(os.environ["LD_PRELOAD"], use_errno=True).syscall
number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
for word in sys.argv[1:]:
    arguments = map(ctypes.c_long, (0, -1, -1, 0))
    assert syscall(ctypes.c_long(number), bytes.fromhex(word), *arguments) >= 0, ctypes.get_errno()
"""


@needs_root
@pytest.mark.parametrize("name, processor, _", RECORDED, ids=[row[0] for row in RECORDED])
def test_the_rules_accept_what_real_kernels_did(ebs, name, processor, _):
    attrs = recorded_attrs(name)
    for attr in attrs:  # the registers are those of another architecture, perhaps
        attr.sample_type &= ~(SAMPLE_REGS | SAMPLE_STACK)
        attr.size = ctypes.sizeof(attr)
        attr.later_flags = attr.registers = 0
    words = [bytes(attr).hex() for attr in attrs]
    finish(ebs.spawn(sys.executable, "-c", OPEN_ALL, *words, env=On(ebs, processor).env))
