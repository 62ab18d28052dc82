"""Importing perf.data files whose every record the test has chosen."""

import os
import subprocess

import pytest
from harness import finish
from perf_files import (
    CALL_STACK,
    CONTEXT_KERNEL,
    CONTEXT_USER,
    GUEST_KERNEL,
    KERNEL,
    ROUND,
    Event,
    compressed,
    listed,
    perf_data,
    record,
    words,
    zstd_stream,
)
from profiles import read_stacks

CYCLES, INSTRUCTIONS = Event("cycles:u"), Event("instructions:u", 1)
APP, LIBRARY, KERNEL_TEXT = 0x400000, 0x7F0000000000, 0xFFFFFFFF81000000
START = [CYCLES.comm("app"), CYCLES.mmap("/no/app", APP), CYCLES.mmap("/no/lib.so", LIBRARY)]
SAMPLES = [
    *(CYCLES.sample(1000 + 100 * i, APP + i, 10 + i) for i in range(30)),
    *(INSTRUCTIONS.sample(1050 + 100 * i, LIBRARY, 7, cpu=1) for i in range(20)),
]
SUMS = {("cycles:u", "app"): (30, 735), ("instructions:u", "lib.so"): (20, 140)}


def write(ebs, events, records, name="perf.data", **form):
    (ebs.folder / name).write_bytes(perf_data(events, records, **form))
    return name


def sums(ebs, *arguments, **options):
    rows = ebs.json("report", *arguments, "--by", "module", **options)
    return {(r["event"], r["module"]): (r["samples"], r["self"]) for r in rows if r["samples"]}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("attr_size", [64, 80, 96, 128, 136, 200])
@pytest.mark.parametrize("packing", [None, 81, 83])
def test_every_form_gives_the_same_result(ebs, piped, attr_size, packing):
    body = compressed(zstd_stream(b"".join(SAMPLES)), packing) if packing else SAMPLES
    write(ebs, [CYCLES, INSTRUCTIONS], START + body, piped=piped, attr_size=attr_size)
    assert sums(ebs, "perf.data") == SUMS


def test_import_writes_a_result_that_says_where_it_came_from(ebs):
    write(ebs, [CYCLES, INSTRUCTIONS], START + SAMPLES)
    assert "wrote r000.ebs" in ebs("import").stderr
    info = ebs.info()
    assert (info["host"], info["samples"], info["imported_from"]) == ("elsewhere", 50, "perf")
    assert sums(ebs) == SUMS
    assert sums(ebs, "--event", "cycles") == {("cycles:u", "app"): (30, 735)}
    assert "unsampled" not in ebs("report").stdout


def test_a_pipe_can_be_imported_or_read(ebs):
    write(ebs, [CYCLES, INSTRUCTIONS], START + SAMPLES, piped=True)
    finish(ebs.spawn("sh", "-c", f"cat perf.data | {ebs.path} import - -o piped.ebs"))
    assert sums(ebs, "piped.ebs") == SUMS
    with subprocess.Popen(["cat", ebs.folder / "perf.data"], stdout=subprocess.PIPE) as cat:
        assert sums(ebs, "-", stdin=cat.stdout) == SUMS


def test_every_reading_command_takes_the_file_and_leaves_nothing_behind(ebs):
    write(ebs, [CYCLES, INSTRUCTIONS], START + SAMPLES)
    write(ebs, [CYCLES, INSTRUCTIONS], START + SAMPLES * 2, "twice.data")
    temporary = {"env": {"TMPDIR": str(ebs.folder)}}
    assert ebs.json("info", "perf.data", **temporary)["file"] == "perf.data"
    for command in ("report", "threads", "export --format folded", "diff twice.data"):
        assert ebs(*command.split(), "perf.data", **temporary).stdout
    assert {
        row["file"] for row in ebs.json("report", "perf.data", "twice.data", "--by", "file")
    } == {
        "perf.data",
        "twice.data",
    }
    ebs("view", "--no-open", "perf.data", **temporary)
    assert sorted(os.listdir(ebs.folder)) == ["perf.data", "perf.data.html", "twice.data"]


def test_with_no_result_in_the_folder_perf_data_is_read(ebs):
    write(ebs, [CYCLES, INSTRUCTIONS], START + SAMPLES)
    assert sums(ebs) == SUMS


def test_the_file_itself_is_never_the_output(ebs):
    write(ebs, [CYCLES], START)
    assert "another file" in ebs("import", "perf.data", "-o", "./perf.data", status=2).stderr


def test_records_are_put_in_order_across_rounds(ebs):
    """The second CPU's ring is written out after the first's, and a round may overlap the next."""
    write(
        ebs,
        [CYCLES],
        [
            *START,
            CYCLES.sample(1000, APP),
            CYCLES.sample(5000, APP, 1),
            ROUND,
            CYCLES.sample(6000, APP, 2),
            CYCLES.mmap("/no/plugin.so", APP, time=3000),
            ROUND,
        ],
    )
    assert sums(ebs, "perf.data") == {
        ("cycles:u", "app"): (1, 1000),
        ("cycles:u", "plugin.so"): (2, 3),
    }


def test_a_child_has_its_parents_mappings(ebs):
    write(ebs, [CYCLES], [*START, CYCLES.fork(1000, 8), CYCLES.sample(2000, LIBRARY, pid=8)])
    (row,) = ebs.json("report", "perf.data", "--by", "thread,module")
    assert (row["tid"], row["module"]) == (8, "lib.so")


def test_the_counters_that_a_sample_reads_become_samples(ebs):
    leader, member = Event("cycles", more=["read"]), Event("instructions", 1, more=["read"])
    counts = [(APP, 100, 300), (LIBRARY, 250, 300), (LIBRARY, 300, 1000)]
    samples = [
        leader.sample(1000 + i, ip, read=listed(one, leader.id, other, member.id, width=2))
        for i, (ip, one, other) in enumerate(counts)
    ]
    write(ebs, [leader, member], START + samples)
    assert sums(ebs, "perf.data") == {
        ("cycles", "app"): (1, 100),
        ("cycles", "lib.so"): (2, 200),
        ("instructions", "app"): (1, 300),
        ("instructions", "lib.so"): (1, 700),
    }


def modules_of_the_stack(ebs):
    ebs("import", "-o", "r.ebs")
    (stack,) = read_stacks(ebs)
    return [frame.module for frame in stack.frames]


def test_a_call_chain_runs_through_the_kernel_and_its_modules(ebs):
    event, in_module = Event(more=["chain"]), 0xFFFFFFFFC0000010
    chain = listed(CONTEXT_KERNEL, in_module, KERNEL_TEXT + 5, CONTEXT_USER, LIBRARY, APP + 9)
    kernel = [
        event.mmap("[kernel.kallsyms]_text", KERNEL_TEXT, offset=KERNEL_TEXT, pid=-1),
        event.mmap("/lib/modules/6.1.0/snd-pcm.ko.xz", in_module & ~0xFFF, pid=-1),
    ]
    write(ebs, [event], [*kernel, *START, event.sample(1000, in_module, mode=KERNEL, chain=chain)])
    assert modules_of_the_stack(ebs) == ["app", "lib.so", "[kernel]", "[snd_pcm]"]


def test_branch_records_in_call_stack_mode_are_the_stack(ebs):
    event = Event(more=["branches"], branch_filter=CALL_STACK)
    calls = listed(LIBRARY + 8, LIBRARY + 64, 0, APP + 4, LIBRARY, 0, width=3)
    write(ebs, [event], [*START, event.sample(1000, LIBRARY + 70, branches=calls)])
    assert modules_of_the_stack(ebs) == ["app", "lib.so", "lib.so"]


def test_a_loss_that_perf_tells_twice_counts_once(ebs):
    in_the_ring = CYCLES.other(2, words(CYCLES.id, 40), time=2000)
    by_the_hardware = CYCLES.other(13, words(3), time=2500)
    at_the_end = CYCLES.other(13, words(45))
    write(ebs, [CYCLES], [*START, SAMPLES[0], in_the_ring, by_the_hardware, at_the_end])
    assert ebs.info("perf.data")["lost"] == 48


def test_what_is_passed_over_gets_a_notice(ebs):
    trace = Event("intel_pt//", 9, kind=8)
    payload = record(71, words(24, 0, 0, 0, 0)) + b"\xff" * 24
    others = [payload, CYCLES.other(40, b"", 1200), CYCLES.sample(1300, APP, mode=GUEST_KERNEL)]
    write(ebs, [trace, CYCLES], [*START, *others, SAMPLES[0]])
    notices = "\n".join(ebs.info("perf.data")["notices"])
    for words_of_it in ("Intel PT", "1 record is of a newer", "virtual machines (1)", "/no/app"):
        assert words_of_it in notices
    assert sums(ebs, "perf.data") == {
        ("cycles:u", "app"): (1, 10),
        ("cycles:u", "[unknown]"): (1, 1000),
    }


def test_ebs_is_not_blamed_for_how_perf_ended(ebs):
    whole = perf_data([CYCLES, INSTRUCTIONS], START + SAMPLES, piped=True)
    (ebs.folder / "whole.data").write_bytes(whole)
    assert ebs.info("whole.data")["stop_reason"] == "unknown"
    (ebs.folder / "cut.data").write_bytes(whole[:-9])
    said = ebs("report", "cut.data").stderr
    assert "perf's file ends early" in said and "ebs failed" not in said
