"""threads, timeline and switches on made-up results: filters, many results, size and bad input."""

import csv
import io
import os
import pty
import struct
import time
from collections import Counter

import pytest
from harness import finish

UTF8 = {"LC_ALL": "C.UTF-8"}


def csv_rows(ebs, *arguments):
    return list(csv.DictReader(io.StringIO(ebs(*arguments, "--format", "csv").stdout)))


def busy_s(rows, column):
    return sum(row[column] / 100 * row["recorded_s"] for row in rows)


@pytest.mark.parametrize("filters", [[], ["--from", "0.7s", "--to", "2.2s", "--pid", "4004"]])
def test_every_grouping_gives_the_same_cpu_time(ebs, filters):
    ebs.make_result("r.ebs", "--seconds", 3)
    total = pytest.approx(sum(row["cpu_s"] for row in ebs.json("threads", *filters)), rel=1e-4)
    for by in ("thread", "thread,cpu", "process", "rank", "host"):
        assert busy_s(ebs.json("timeline", "--by", by, *filters), "cpu_pct") == total
    assert busy_s(ebs.json("timeline", "--by", "cpu", *filters), "average_pct") == total


def test_many_switches_come_in_order_and_agree_with_the_threads(ebs):
    ebs.make_result(
        "r.ebs", "--switches", 140000, "--samples", 0, "--threads", 40000, "--seconds", 2
    )
    lines = ebs("switches", "--format", "csv").stdout.splitlines()
    rows = [line.split(",") for line in lines[1:]]
    times = [float(row[0]) for row in rows]
    assert len(rows) == 140000 and times == sorted(times)
    counted = {row["thread"]: int(row["switches"]) for row in csv_rows(ebs, "threads")}
    assert Counter(row[2] for row in rows) == +Counter(counted)
    first = ebs("switches", "--format", "csv", "--limit", 100).stdout.splitlines()[1:]
    assert [float(line.split(",")[0]) for line in first] == times[:100]


def test_limit_keeps_the_busiest_threads_and_0_is_no_limit(ebs):
    ebs.make_result("r.ebs")
    busiest = sorted(ebs.json("threads"), key=lambda row: -row["cpu_s"])
    assert ebs.json("threads", "--limit", 3) == busiest[:3]
    assert ebs.json("threads", "--limit", 0) == busiest
    assert len(ebs.json("switches", "--limit", 0)) == 10000


def test_at_is_the_interval_around_a_time_with_the_busiest_first(ebs):
    ebs.make_result("r.ebs", "--seconds", 4, "--start", 86398)
    rows = ebs.json("timeline", "--at", "00:00:01", env={"TZ": "JST-9"})
    assert rows == ebs.json("timeline", "--at", "3s")
    assert {(row["time_s"], row["timestamp"]) for row in rows} == {
        (2.5, "2026-01-02T00:00:00.500+00:00")
    }
    shares = [row["cpu_pct"] for row in rows]
    assert len(rows) == 8 and shares == sorted(shares, reverse=True)
    assert ebs.json("switches", "--from", "23:59:59", "--to", "00:00:00.5") == ebs.json(
        "switches", "--from", "1s", "--to", "2500ms"
    )


@pytest.mark.parametrize("command", ["threads", "timeline", "switches"])
def test_at_does_not_read_distant_chunks(ebs, command):
    ebs.make_result("r.ebs", "--switches", 300000, "--samples", 0, "--seconds", 10)
    near_ends = [["--at", at, "--interval", "10ms", "--format", "csv"] for at in ("0.5", "9.5")]
    whole = [ebs(command, *filters).stdout for filters in near_ends]
    data = bytearray((ebs.folder / "r.ebs").read_bytes())
    data[len(data) // 2] ^= 0xFF
    (ebs.folder / "r.ebs").write_bytes(data)
    for filters, expected in zip(near_ends, whole):
        done = ebs(command, *filters)
        assert (done.stdout, done.stderr) == (expected, "")
    assert "damaged" in ebs("threads").stderr


def switch_chunks(data):
    """Where each chunk of switches has its contents, and the seconds that it covers."""
    offset = 12
    while offset < len(data):
        kind, size, _, _, first, last = struct.unpack_from("<4I2q", data, offset)
        if kind == 4:
            yield offset + 36, first / 1e9, last / 1e9
        offset += 36 + size


@pytest.mark.parametrize("harm, chunk", [("damage", 0), ("damage", 1), ("cut", 0)])
def test_switches_missing_from_the_file_are_unknown_and_never_idle(ebs, harm, chunk):
    ebs.make_result("r.ebs", "--switches", 100000, "--samples", 0, "--seconds", 4)
    data = bytearray((ebs.folder / "r.ebs").read_bytes())
    offset, first, last = list(switch_chunks(data))[chunk]
    between = ("--from", f"{first + 1e-6:.7f}", "--to", f"{last - 1e-6:.7f}")
    whole = {row["thread"]: row["recorded_s"] for row in ebs.json("threads", *between)}
    data[offset] ^= 0xFF
    (ebs.folder / "r.ebs").write_bytes(data[:offset] if harm == "cut" else data)

    unknown = {row["thread"]: row["unknown_s"] for row in ebs.json("threads", *between)}
    assert whole and unknown == pytest.approx(whole, abs=0.002)
    cpus = ebs.json("timeline", "--by", "cpu", "--interval", "1h", *between)
    assert {(row["average_pct"], row["unknown_pct"]) for row in cpus} == {(None, 100)}


def test_ranks_and_hosts_merge(ebs):
    ebs.make_result("job", "--ranks", 6, "--ranks-per-host", 4, "--seconds", 1)
    (ebs.folder / "job" / "empty.ebs").touch()
    assert "empty.ebs" in ebs("threads", "job").stderr
    threads = ebs.json("threads", "job")
    assert len({(row["file"], row["thread"]) for row in threads}) == 6 * 8
    ranks = ebs.json("threads", "--by", "rank", "job")
    assert [(row["rank"], row["host"]) for row in ranks] == [
        (rank, f"node00{rank // 4}") for rank in range(6)
    ]
    for host in ebs.json("threads", "--by", "host", "job"):
        own = [row for row in threads if row["host"] == host["host"]]
        assert host["threads"] == len(own)
        assert host["switches"] == sum(row["switches"] for row in own)
        rows = ebs.json("timeline", "--by", "host", "job")
        assert busy_s([row for row in rows if row["host"] == host["host"]], "cpu_pct") == (
            pytest.approx(host["cpu_s"], rel=1e-4)
        )
    assert "one result" in ebs("switches", "job", status=2).stderr


def test_results_line_up_by_wall_clock(ebs):
    ebs.make_result("late.ebs", "--rank", 1, "--seconds", 2, "--start", 103)
    ebs.make_result("early.ebs", "--rank", 0, "--seconds", 2, "--start", 100)
    both = ["late.ebs", "early.ebs"]
    rows = ebs.json("timeline", "--by", "rank", "--interval", "1s", *both)
    assert [(row["time_s"], row["rank"]) for row in rows] == [(0, 0), (1, 0), (3, 1), (4, 1)]
    assert rows[2]["timestamp"] == "2026-01-01T00:01:43.000+00:00"
    assert {row["rank"] for row in ebs.json("threads", "--at", "00:01:44", *both)} == {1}
    assert "0.000s to 5.000s" in ebs("threads", "--at", "6s", *both, status=2).stderr


def test_the_newest_result_is_the_default(ebs):
    assert "no result" in ebs("threads", status=1).stderr
    ebs.make_result("a.ebs")
    ebs.make_result("z.ebs")
    os.utime(ebs.folder / "z.ebs", (0, time.time() - 60))
    assert {row["file"] for row in ebs.json("threads")} == {"a.ebs"}
    assert '"z.ebs"' in ebs("threads", "--format", "json", "--", "z.ebs").stdout


@pytest.mark.parametrize("command", ["threads", "timeline", "switches"])
def test_bad_filters_give_the_valid_choices(ebs, command):
    ebs.make_result("r.ebs", "--seconds", 2)
    for arguments, words in [
        (["--at", "3s"], "0.000s to 2.000s"),
        (["--from", "01:23:45"], "2026-01-01T00:00:02.000+00:00"),
        (["--to", "1h"], "outside the recording"),
        (["--from", "1s", "--to", "1s"], "not before"),
        (["--at", "1s", "--from", "0"], "does not go with"),
        (["--at", "noon"], "like 01:23:45"),
        (["--interval", "0"], "too short"),
        (["--thread", "wroker-1"], "did you mean worker-1?"),
        (["--thread", "4000.2"], "4000.1 (solver)"),
        (["--thread", "4000", "--pid", "4004"], "both"),
        (["--pid", "4001"], "4004 (solver)"),
        (["--cpu", "4"], "0-3"),
        (["--cpu", ""], "0-3"),
    ]:
        done = ebs(command, *arguments, status=2)
        assert words in done.stderr and not done.stdout


def test_a_time_of_day_that_comes_twice_needs_its_date(ebs):
    ebs.make_result("r.ebs", "--seconds", 100000)
    assert "add the date" in ebs("timeline", "--at", "01:00:00", status=2).stderr
    assert ebs.json("timeline", "--at", "2026-01-02T01:00:00")[0]["time_s"] == 25 * 3600 - 0.5


def test_too_many_rows_are_refused_with_an_interval_that_fits(ebs):
    ebs.make_result("r.ebs", "--seconds", 3600)
    done = ebs("timeline", "--interval", "1us", status=2)
    assert "limit is 1000000" in done.stderr and "--interval 50ms" in done.stderr
    assert len({row["time_s"] for row in ebs.json("timeline")}) == 30


def test_a_terminal_gets_a_drawing_after_the_rows(ebs):
    ebs.make_result("r.ebs", "--seconds", 1, "--cpus", 2)
    ours, theirs = pty.openpty()
    process = ebs.start("timeline", "--by", "cpu", "--interval", "0.1", stdout=theirs, env=UTF8)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # how a terminal's end tells that the other is closed
        while True:
            shown += os.read(ours, 1 << 16)
    os.close(ours)
    finish(process)
    drawing = ebs("timeline", "--by", "cpu", "--interval", "0.1", "--draw", env=UTF8).stdout
    rows = ebs("timeline", "--by", "cpu", "--interval", "0.1", env=UTF8).stdout
    assert shown.decode().replace("\r", "") == rows + "\n" + drawing
    assert "the application alone" in drawing and "█" in drawing and "█" not in rows
    assert ebs("timeline", "--draw", env={"LC_ALL": "C"}).stdout.isascii()
