"""A perf.data that is cut, damaged, unfinished or no such file at all."""

import random
import struct

import pytest
from perf_files import (
    HEADER_SIZE,
    MAGIC,
    Event,
    compressed,
    data_section,
    perf_data,
    record,
    words,
    zstd_stream,
)

EVENT = Event()
START = [EVENT.comm("app"), EVENT.mmap("/no/app", 0x400000)]
SAMPLES = [EVENT.sample(1000 + i, 0x400000 + i) for i in range(100)]
WHOLE = perf_data([EVENT], START + SAMPLES)
FIRST_SAMPLE, SAMPLE_SIZE = data_section(WHOLE)[0] + sum(map(len, START)), len(SAMPLES[0])


def patched(file, at, data):
    return file[:at] + data + file[at + len(data) :]


def read(ebs, file):
    """Its samples, and what ebs said."""
    (ebs.folder / "perf.data").write_bytes(file)
    said = ebs("import", "-o", "r.ebs").stderr
    return ebs.info("r.ebs")["samples"], said


def refusal(ebs, file):
    (ebs.folder / "perf.data").write_bytes(file)
    said = ebs("import", "-o", "r.ebs", status=1).stderr
    assert said.count("\n") == 1 and "perf.data" in said and not (ebs.folder / "r.ebs").exists()
    return said


@pytest.mark.parametrize("whole_samples, more", [(0, 0), (40, 0), (40, 3), (99, 55), (100, 20)])
def test_a_cut_file_gives_what_is_there(ebs, whole_samples, more):
    samples, said = read(ebs, WHOLE[: FIRST_SAMPLE + whole_samples * SAMPLE_SIZE + more])
    assert samples == whole_samples and "cut short" in said


def test_a_cut_pipe_gives_what_is_there(ebs):
    samples, said = read(ebs, perf_data([EVENT], START + SAMPLES, piped=True)[:-9])
    assert samples == 99 and "cut short" in said


def test_compressed_records_that_end_early_give_what_is_there(ebs):
    stream = zstd_stream(b"".join(SAMPLES))
    samples, said = read(ebs, perf_data([EVENT], START + compressed(stream[:-30])))
    assert samples == 99 and "cut short" in said


def test_a_file_that_perf_never_finished_gives_its_samples(ebs):
    samples, said = read(ebs, patched(WHOLE[: data_section(WHOLE)[1] - 5], 48, words(0)))
    assert samples == 99 and "killed" in said
    assert ebs.info("r.ebs")["events"][0]["name"] == "cycles"


@pytest.mark.parametrize("header", [words(0), b"\xff" * 8, struct.pack("<IHH", 9, 0, 4)])
def test_damage_ends_the_file_where_it_begins(ebs, header):
    at = FIRST_SAMPLE + 60 * SAMPLE_SIZE
    samples, said = read(ebs, patched(WHOLE, at, header))
    assert samples == 60 and f"damaged near byte {at}" in said


def test_a_record_that_is_too_short_is_left_out_and_counted(ebs):
    short = [record(9, SAMPLES[0][8:40]), record(7), record(2)]
    samples, said = read(ebs, perf_data([EVENT], START + short + SAMPLES))
    assert samples == 100 and "damaged records in perf.data (3)" in said


@pytest.mark.parametrize("at", [0, 1, 50, 100])
def test_one_wild_time_does_not_stretch_the_recording(ebs, at):
    wild = EVENT.sample(2**60, 0x400000)
    assert read(ebs, perf_data([EVENT], [*START, *SAMPLES[:at], wild, *SAMPLES[at:]]))[0] == 101
    assert ebs.info("r.ebs")["sampling_end_s"] < 1


@pytest.mark.parametrize(
    "file, cause",
    [
        (b"", "empty"),
        (b"not a recording at all", "not a perf.data"),
        (MAGIC[::-1] + struct.pack(">Q", HEADER_SIZE) + bytes(200), "big-endian"),
        (b"PERFFILE" + WHOLE[8:], "before Linux 3.4"),
        (WHOLE[:50], "its header"),
        (WHOLE[: HEADER_SIZE + 30], "its header"),
        (patched(WHOLE, 16, words(0)), "list of events"),
        (patched(WHOLE, 32, words(2**63)), "list of events"),
        (MAGIC + words(16), "list of events"),
        (perf_data([Event(f"e{i}", i) for i in range(300)], []), "256 events"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_one_clear_error(ebs, file, cause):
    assert cause in refusal(ebs, file)


def test_a_file_that_unpacks_without_end_is_stopped(ebs):
    """Each block of 4 bytes repeats one byte 128 Ki times, and those bytes pass for a record."""
    lead = zstd_stream(record(82, bytes(8)))
    endless = lead + ((128 << 10 << 3 | 2).to_bytes(3, "little") + b"\x08") * 100_000
    samples, said = read(ebs, perf_data([EVENT], START + SAMPLES + compressed(endless, step=60000)))
    assert samples == 100 and "damaged" in said


def test_forks_cannot_multiply_mappings_without_bound(ebs):
    mappings = [EVENT.mmap("/no/app", 0x10000000 + 0x1000 * i) for i in range(4000)]
    forks = [EVENT.fork(5000 + i, 100 + i) for i in range(4000)]
    samples, said = read(ebs, perf_data([EVENT], START + mappings + SAMPLES + forks))
    assert samples == 100 and "more mappings" in said


def test_random_damage_gives_samples_or_an_error(ebs):
    dice = random.Random(1)
    for _ in range(40):
        file = bytearray(perf_data([EVENT], START + SAMPLES[:5], piped=dice.random() < 0.3))
        for _ in range(dice.choice([1, 3, 10])):
            file[dice.randrange(len(file))] = dice.choice([0, 255, dice.randrange(256)])
        (ebs.folder / "perf.data").write_bytes(file)
        done = ebs("report", "perf.data", status=None)
        assert done.returncode == 0 or done.returncode == 1 and "perf.data" in done.stderr, file
