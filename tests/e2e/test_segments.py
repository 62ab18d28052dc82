"""However a result is cut into segments, it reads the same; and any run of them stands alone."""

import os
import struct

import pytest
from export_readers import own_weights

SHAPE = ("--samples", 3000, "--switches", 2000, "--switch-stacks", "--faults", "--lost")
SHAPE += ("--functions", 40, "--stacks", 60, "--new-nodes", 2, "--seconds", 4, "--threads", 24)
SETUP, TABLES, SAMPLES, SEGMENT, SUMMARY = 1, 2, 3, 6, 8
HEADER = struct.Struct("<IIIIqqI")
MIDDLE = ("--from", "1.3s", "--to", "2.9s")
QUESTIONS = [
    "report",
    "report --by thread,cpu,module",
    "report --tree top-down",
    "report --tree bottom-up",
    "report --focus sort_",
    "report --event off-cpu --tree top-down",
    "report --event switches --by reason,function",
    "report --event wall",
    "threads",
    "switches",
    "timeline --by thread",
    "timeline --by cpu",
]


@pytest.fixture
def cuts(ebs):
    return [
        ebs.make_result(f"{rows}.ebs", *SHAPE, "--segment-rows", rows)
        for rows in (10**6, 2500, 97)
    ]


def chunks(data):
    """Each chunk's kind, offset and first time."""
    offset = 12
    while offset < len(data):
        kind, size, _, _, first_ns, _, _ = HEADER.unpack_from(data, offset)
        yield kind, offset, first_ns
        offset += HEADER.size + size


def starts(data):
    return [(offset, time) for kind, offset, time in chunks(data) if kind == SEGMENT]


def rows(ebs, *arguments):
    """Sums of squares depend on the order of adding, in their last digits."""
    return [
        {
            name: round(value, 6) if isinstance(value, float) else value
            for name, value in row.items()
        }
        | {"file": None}
        for row in ebs.json(*arguments)
    ]


@pytest.mark.parametrize("question", QUESTIONS)
def test_rows_are_the_same_however_a_result_is_cut(ebs, folder, cuts, question):
    assert [len(starts((folder / cut).read_bytes())) > 3 for cut in cuts] == [False, True, True]
    for times in ((), MIDDLE):
        whole, *others = [rows(ebs, *question.split(), *times, cut) for cut in cuts]
        assert whole and others == [whole, whole]


def test_info_is_the_same_however_a_result_is_cut(ebs, cuts):
    whole, *others = [
        {key: value for key, value in ebs.info(cut).items() if key not in ("file", "bytes")}
        for cut in cuts
    ]
    assert whole["samples"] == 3000 and others == [whole, whole]


@pytest.mark.parametrize("kind", ["folded", "pprof", "sqlite", "perfetto"])
def test_an_export_of_many_segments_has_the_reports_weights(ebs, folder, cuts, kind):
    ebs("export", "--format", kind, "--event", "cpu-clock", "-o", "out", cuts[-1])
    expected = ebs.shares("--event", "cpu-clock", cuts[0], column="self")
    assert own_weights(kind, folder / "out", "cpu-clock") == {
        name: weight for name, weight in expected.items() if weight
    }


def test_older_segments_can_be_dropped(ebs, folder, cuts):
    data = (folder / cuts[-1]).read_bytes()
    segments = starts(data)
    offset, begins_ns = segments[len(segments) // 2]
    (folder / "rest.ebs").write_bytes(data[: segments[0][0]] + data[offset:])
    info = ebs.info("rest.ebs")
    assert info["complete"] and not info["warnings"]
    later = ("--from", f"{begins_ns + 100}ns")
    for question in ("report --tree top-down", "report --event off-cpu --by thread,function"):
        expected = rows(ebs, *question.split(), *later, cuts[0])
        assert rows(ebs, *question.split(), *later, "rest.ebs") == expected
    assert 1000 < info["samples"] < 2000
    waited = sum(row["waiting_s"] for row in ebs.json("threads", "rest.ebs"))
    assert waited < 24 * (4 - begins_ns / 1e9)


def test_a_file_that_ends_in_a_summary_reads_up_to_its_end(ebs, folder, cuts):
    data = (folder / cuts[1]).read_bytes()
    summary = [offset for kind, offset, _ in chunks(data) if kind == SUMMARY][1]
    (folder / "part.ebs").write_bytes(data[: summary + 10])
    info = ebs.info("part.ebs")
    assert not info["complete"] and "the file was cut" in info["warnings"][0]
    until = ("--to", f"{starts(data)[2][1]}ns")
    assert rows(ebs, "report", *until, "part.ebs") == rows(ebs, "report", *until, cuts[0])


def test_a_question_reads_only_the_segments_that_it_touches(ebs, folder, cuts):
    """Damage shows what was read: it is reported when it is met."""
    data = bytearray((folder / cuts[-1]).read_bytes())
    for kind, offset, time in list(chunks(data)):
        if kind not in (SETUP, SEGMENT, SUMMARY) and not 1.8e9 < time < 2.2e9:
            data[offset + HEADER.size] ^= 0xFF
    (folder / "holes.ebs").write_bytes(data)
    at = ("--at", "2s", "--interval", "200ms")
    for question in ("report", "report --event off-cpu", "timeline --by thread"):
        assert "damaged" not in ebs(*question.split(), *at, "holes.ebs").stderr
        expected = rows(ebs, *question.split(), *at, cuts[0])
        assert rows(ebs, *question.split(), *at, "holes.ebs") == expected
    assert "damaged" in ebs("report", "holes.ebs").stderr


def test_damaged_tables_cost_only_their_own_segment(ebs, folder, cuts):
    data = bytearray((folder / cuts[1]).read_bytes())
    tables = [offset for kind, offset, _ in chunks(data) if kind == TABLES][1]
    data[tables + HEADER.size] ^= 0xFF
    (folder / "hurt.ebs").write_bytes(data)
    assert not ebs.info("hurt.ebs")["complete"]
    later = ("--from", f"{starts(data)[2][1] + 100}ns")
    assert rows(ebs, "report", *later, "hurt.ebs") == rows(ebs, "report", *later, cuts[0])


def test_one_core_gives_the_rows_of_many(ebs, cuts):
    one = ("taskset", "-c", min(os.sched_getaffinity(0)))
    question = ("report", "--by", "thread,function", "--format", "csv", cuts[-1])
    assert ebs(*question, prefix=one).stdout == ebs(*question).stdout


@pytest.mark.slow
def test_a_tree_that_cannot_fit_is_refused_with_a_range_that_does(ebs):
    large = ebs.make_result("large.ebs", "--samples", 500000, "--new-nodes", 16, "--switches", 0)
    refusal = ebs("report", "--tree", "bottom-up", large, status=1).stderr
    assert "GiB" in refusal and "--from 0.000s --to " in refusal
    assert ebs.json("report", "--tree", "top-down", "--depth", 3, large)


@pytest.mark.slow
def test_verify_finds_damage_in_a_result_too_large_for_info_to_read(ebs, folder):
    large = ebs.make_result("large.ebs", "--samples", 2200000, "--new-nodes", 8, "--switches", 0)
    data = bytearray((folder / large).read_bytes())
    assert len(data) > 32 << 20
    data[next(at for kind, at, _ in chunks(data) if kind == SAMPLES) + HEADER.size] ^= 0xFF
    (folder / large).write_bytes(data)
    assert ebs.json("info", large)["complete"]
    assert not ebs.json("info", "--verify", large)["complete"]
