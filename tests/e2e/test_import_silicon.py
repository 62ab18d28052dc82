"""Recordings from real processors, held against what perf says of them."""

from collections import Counter

import pytest
from perf_files import RECORDINGS, for_older_perf, needs_recordings, perf_sums
from profiles import needs, read_stacks

pytestmark = needs_recordings
NAMES = sorted(path.stem for path in RECORDINGS.glob("*.data")) or ["none"]


def imported(ebs, name):
    ebs("import", RECORDINGS / f"{name}.data", "-o", "r.ebs")
    return ebs.info("r.ebs")


def without_modifiers(sums):
    """perf makes up modifiers, such as :HG, for an event that has no name in the file."""
    return {(event.removesuffix(":HG"), module): total for (event, module), total in sums.items()}


@needs("perf")
@pytest.mark.parametrize("name", NAMES)
def test_samples_and_periods_equal_perfs(ebs, name):
    assert imported(ebs, name)["stop_reason"] != "error"
    samples, periods = Counter(), Counter()
    for row in ebs.json("report", "r.ebs", "--by", "module"):
        if row["samples"]:
            samples[row["event"], row["module"]] += row["samples"]
            periods[row["event"], row["module"]] += row["self"]
    (ebs.folder / "old.data").write_bytes(
        for_older_perf((RECORDINGS / f"{name}.data").read_bytes())
    )
    perfs_samples, perfs_periods = perf_sums(ebs.folder, "old.data")
    assert samples and samples == without_modifiers(perfs_samples)
    assert periods == without_modifiers(perfs_periods)


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_named_from_this_machine_and_every_reader_works(ebs, name):
    imported(ebs, name)
    for stack in read_stacks(ebs):
        assert all(frame.function == f"[{frame.module.strip('[]')}]" for frame in stack.frames)
    assert "%" in ebs("report", "r.ebs").stdout
    for command in ("threads", "view --no-open", "export -o r.pftrace"):
        ebs(*command.split(), "r.ebs")


def test_losses_and_throttling_are_counted(ebs):
    assert imported(ebs, "intel-lbr-lost")["lost"] == 461
    assert imported(ebs, "intel-pebs-lost-samples")["lost"] == 2
    assert sum(event["throttles"] for event in imported(ebs, "intel-throttle")["events"]) == 68
    said = ebs("report", "r.ebs").stdout
    assert "a lower -F" in said and "--rate" not in said


def test_a_trace_gets_a_notice_and_its_switches_are_kept(ebs):
    assert any("Intel PT" in notice for notice in imported(ebs, "intel-pt-switches")["notices"])
    assert ebs.json("switches", "r.ebs")


def test_compressed_switches_give_time_off_the_cpu(ebs):
    imported(ebs, "amd-zstd-switches")
    rows = ebs.json("report", "r.ebs", "--event", "switches", "--by", "thread")
    assert sum(row["self"] for row in rows) >= 9, rows
    assert all(thread["unknown_s"] == 0 for thread in ebs.json("threads", "r.ebs"))


def test_switches_without_cpus_get_a_notice(ebs):
    assert any("--sample-cpu" in notice for notice in imported(ebs, "intel-switches")["notices"])


def test_a_generic_name_selects_both_kinds_of_core(ebs):
    imported(ebs, "intel-hybrid-lunar")
    text = ebs("report", "r.ebs", "--event", "cycles").stdout
    assert "cpu_core/cycles/Pu: 3.49 G in 3,203 samples" in text and "cpu_atom" in text


def test_calls_in_the_branch_records_become_stacks(ebs):
    imported(ebs, "intel-lbr-call-stack")
    assert max(len(stack.frames) for stack in read_stacks(ebs)) >= 4
