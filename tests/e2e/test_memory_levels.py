"""The level and latency of sampled accesses: from a real PEBS recording, and in the encodings that
the kernel's drivers give for other processors."""

import re

import pytest
from perf_files import RECORDINGS, Event, needs_recordings, perf, perf_data, words
from profiles import needs

PEBS = RECORDINGS / "intel-pebs-load-latency.data"
NO_OP, LOAD, STORE = 1, 2, 4
NA, HIT, MISS, L1, LFB, L2, L3, RAM, FAR_RAM, _, FAR_CACHE = (1 << bit for bit in range(5, 16))
REMOTE = 1 << 37


def number(level):
    return level << 33


def by_level(ebs, file, *options):
    rows = ebs.json("report", file, "--by", "level", *options)
    return {row["level"]: (row["samples"], row["self"]) for row in rows}


@needs("perf")
@needs_recordings
def test_levels_and_latencies_equal_perf_mems(ebs):
    report = perf(ebs.folder, "mem", "-f", "-i", PEBS, "report", "--stdio", "--sort", "mem")
    theirs = {
        {"LFB": "fill buffer"}.get(level, level): (int(samples), float(share))
        for share, samples, level in re.findall(r"([\d.]+)% +(\d+) +(\w+)", report)
    }
    ours = by_level(ebs, PEBS, "--event", "latency")
    total = sum(latency for _, latency in ours.values())
    assert total == int(re.search(r"Total weight : (\d+)", report)[1]) == 1725
    assert {k: (n, round(100 * latency / total, 2)) for k, (n, latency) in ours.items()} == theirs
    assert by_level(ebs, PEBS) == {level: (n, n * 10009) for level, (n, _) in theirs.items()}


@needs("perf")
@needs_recordings
def test_each_address_has_perfs_latency(ebs):
    script = perf(ebs.folder, "script", "-f", "-i", PEBS, "-F", "addr,weight")
    theirs = {int(line.split()[0], 16) & ~63: int(line.split()[1]) for line in script.splitlines()}
    rows = ebs.json("report", PEBS, "--by", "cache-line", "--event", "latency")
    assert {int(row["cache-line"], 16): row["self"] for row in rows} == theirs
    assert len(theirs) == 14 and max(theirs.values()) == 249


@pytest.mark.parametrize(
    "source, level",
    [
        (LOAD | HIT | L2, "L2"),  # before Linux 4.14, and IBS before 6.5, give no number
        (LOAD | HIT | FAR_RAM, "remote DRAM"),
        (LOAD | HIT | RAM | number(0xD), "DRAM"),
        (LOAD | MISS | L3 | number(3), "beyond L3"),
        (LOAD | HIT | number(0xD) | REMOTE, "remote DRAM"),
        (LOAD | HIT | L3 | FAR_CACHE | number(0xB), "shared cache"),  # IBS before Zen 4
        (LOAD | HIT | FAR_CACHE | number(0xB) | REMOTE, "remote cache"),
        (LOAD | HIT | LFB | number(0xF), "fill buffer"),
        (STORE | HIT | L1, "L1"),
        (STORE | MISS | L1, "beyond L1"),
        (LOAD | NA | number(0xF), "[unknown]"),
        (NO_OP | NA | number(0xF), "[no access]"),  # IBS samples every kind of instruction
    ],
)
def test_each_drivers_encoding_has_its_level(ebs, source, level):
    event = Event("mem", 1, kind=11, more=["address", "weight", "source"])
    sample = event.sample(1000, 0x1000, address=words(64), weight=words(90), source=words(source))
    (ebs.folder / "perf.data").write_bytes(perf_data([event], [sample]))
    assert by_level(ebs, "perf.data") == {level: (1, 1000)}
    assert by_level(ebs, "perf.data", "--event", "latency") == {level: (1, 90)}


@needs_recordings
def test_the_table_gives_the_mean_latency(ebs):
    assert "--event latency" in ebs("report", PEBS, "--by", "level").stdout
    table = ebs("report", PEBS, "--by", "level", "--event", "latency").stdout
    assert re.search(r"fill buffer +42\.3% .*729 +145\.8", table), table


def test_a_result_without_them_says_how_to_record_one(ebs):
    result = ebs.make_result("r.ebs")
    for options in (["--by", "level"], ["--event", "latency"]):
        assert "memory-access" in ebs("report", result, *options, status=1).stderr
