"""`ebs report` and `ebs info` on results whose every sample is known."""

import csv
import io
import json
import os
import pty
import subprocess
import termios

import pytest
from harness import finish
from scripted import CLOCK, FAULTS, MS, Script, columns

FIGURES = ["event", "samples", "self", "total", "self_pct", "total_pct", "error_pct"]


def calls():
    script = Script([{**FAULTS, "period": 1}])
    script.sample("main left libc!copy", 30).sample("main right libc!copy", 10, thread=1, cpu=1)
    script.sample("main right", 15, thread=1).sample("main fib", 5).sample("main fib fib fib", 20)
    return script.sample("right libc!copy", 20, root="truncated", ms=50)


def test_self_and_total_count_recursion_once(ebs):
    rows = ebs.json("report", calls().write(ebs))
    assert list(rows[0]) == ["function", "module", *FIGURES]
    assert columns(rows, "function", "module", "samples", "self", "total", "total_pct") == [
        ("copy", "libc", 60, 60, 60, 60),
        ("fib", "app", 25, 25, 25, 25),
        ("right", "app", 15, 15, 45, 45),
        ("main", "app", 0, 0, 80, 80),
        ("left", "app", 0, 0, 30, 30),
    ]
    assert rows[0]["error_pct"] == pytest.approx(9.8, abs=0.1)


def test_top_down_hangs_cut_stacks_under_their_own_root(ebs):
    rows = ebs.json("report", calls().write(ebs), "--tree", "top-down")
    assert columns(rows, "depth", "function", "self", "total") == [
        (0, "main", 0, 80),
        (1, "left", 0, 30),
        (2, "copy", 30, 30),
        (1, "right", 15, 25),
        (2, "copy", 10, 10),
        (1, "fib", 5, 25),
        (2, "fib", 0, 20),
        (3, "fib", 20, 20),
        (0, "[truncated]", 0, 20),
        (1, "right", 0, 20),
        (2, "copy", 20, 20),
    ]


def test_bottom_up_splits_self_and_total_among_callers(ebs):
    rows = ebs.json("report", calls().write(ebs), "--tree", "bottom-up")
    assert columns(rows, "depth", "function", "self", "total") == [
        (0, "copy", 60, 60),
        (1, "left", 30, 30),
        (2, "main", 30, 30),
        (1, "right", 30, 30),
        (2, "[truncated]", 20, 20),
        (2, "main", 10, 10),
        (0, "fib", 25, 25),
        (1, "fib", 20, 20),
        (2, "fib", 20, 20),
        (3, "main", 20, 20),
        (1, "main", 5, 5),
        (0, "right", 15, 45),
        (1, "main", 15, 25),
    ]


def test_a_limit_keeps_the_heaviest_rows_and_a_whole_tree(ebs):
    calls().write(ebs)
    assert list(ebs.shares("--limit", "2")) == ["copy", "fib"]
    assert list(ebs.shares("--limit", "2", "--sort", "total")) == ["main", "copy"]
    rows = ebs.json("report", "--tree", "top-down", "--min-pct", "30")
    assert columns(rows, "depth", "function") == [(0, "main"), (1, "left"), (2, "copy")]
    assert ebs.json("report", "--tree", "top-down", "--limit", "3") == rows
    assert "(3 more rows" in ebs("report", "--limit", "2").stdout


def test_a_tree_of_small_rows_is_not_empty(ebs):
    script = Script()
    for number in range(300):
        script.sample(f"main f{number}")
    assert "f0\n" in ebs("report", script.write(ebs), "--tree", "bottom-up").stdout


def test_missing_line_information_is_explained(ebs):
    ran = ebs("report", calls().write(ebs), "--by", "line", "--tree", "bottom-up")
    assert "100.0% of page-faults is in code with no line information" in ran.stderr


@pytest.mark.parametrize(
    "by, keys, expected",
    [
        ("module", ["module"], [("libc", 60, 60), ("app", 40, 100)]),
        ("cpu", ["cpu"], [(0, 90, 90), (1, 10, 10)]),
        ("process", ["process", "pid", "name"], [("700.1", 700, "main", 100, 100)]),
        (
            " Thread , CPU",
            ["thread", "tid", "name", "cpu"],
            [
                ("700.1", 700, "main", 0, 75, 75),
                ("701.1", 701, "worker", 0, 15, 15),
                ("701.1", 701, "worker", 1, 10, 10),
            ],
        ),
        (
            "module,cpu",
            ["module", "cpu"],
            [("libc", 0, 50, 50), ("app", 0, 40, 90), ("libc", 1, 10, 10), ("app", 1, 0, 10)],
        ),
    ],
)
def test_keys(ebs, by, keys, expected):
    rows = ebs.json("report", calls().write(ebs), "--by", by)
    assert list(rows[0]) == keys + FIGURES
    assert columns(rows, *keys, "self", "total") == expected


def test_filters_make_the_whole(ebs):
    calls().write(ebs)
    assert ebs.shares("--thread", "worker") == {"right": 60, "copy": 40, "main": 0}
    assert ebs.shares("--from", "40ms") == {"copy": 100, "right": 0}
    assert "matches the filters" in ebs("report", "--from", "60ms").stdout


def test_weights_are_summed_not_samples(ebs):
    Script([FAULTS]).sample("rare", 10, weight=900).sample("often", 1000, weight=1).write(ebs)
    rare, often = ebs.json("report")
    assert (rare["self_pct"], often["self_pct"]) == (90, 10)
    assert rare["error_pct"] > 5  # 1,010 equal samples would give 1.9


def test_events_and_ratios(ebs):
    script = Script([CLOCK, FAULTS], ratios=[{"name": "cost", "of": 0, "per": 1}])
    script.sample("main a", 60).sample("main a", 30, event=1)
    script.sample("main b", 40).sample("main b", 5, event=1).write(ebs)
    assert columns(ebs.json("report", "--event", "cost"), "event", "function", "self", "total") == [
        ("cost", "a", 20000, 20000),
        ("cost", "b", None, None),
        ("cost", "main", None, pytest.approx(100 * MS / 3500)),
    ]
    events = [row["event"] for row in ebs.json("report")]
    assert events == ["cpu-clock"] * 3 + ["page-faults"] * 3 + ["cost"] * 3
    assert {row["event"] for row in ebs.json("report", "--event", "cycles")} == {"cpu-clock"}
    header, first = ebs("report").stdout.splitlines()[:2]
    assert header.split()[3:] == ["cpu-clock", "page-faults", "cost", "module", "function"]
    *figures, error, module, function = first.split()[3:]
    assert [*figures, module, function] == ["60.0", "ms", "3,000", "20000", "app", "a"]
    by_poisson = 20000 * 1.96 * (1 / 60 + 1 / 30) ** 0.5
    assert float(error.lstrip("±+/-")) == pytest.approx(by_poisson, rel=0.15)


def schedule(events=(CLOCK,), **settings):
    """Runs 10 ms, sleeps 60, runs 10, is preempted for 10, and runs 10 on an unsampled CPU."""
    script = Script(events, **settings).switch(0, "running").switch(10, "blocked", "main nap")
    script.switch(70, "in").switch(80, "preempted", "main work").switch(90, "in", cpu=1)
    return script.sample("main work", 3, ms=5).sample("main nap", 1, ms=75)


@pytest.mark.parametrize("event", [CLOCK, FAULTS])
def test_wall_covers_the_whole_life(ebs, event):
    schedule([event], switch_stacks=True).write(ebs)
    rows = ebs.json("report", "--event", "wall")
    assert columns(rows, "function", "total", "total_preemption", "total_synchronization") == [
        ("main", 90 * MS, 10 * MS, 60 * MS),
        ("nap", 65 * MS, 0, 60 * MS),
        ("work", 25 * MS, 10 * MS, 0),
        ("[running, not sampled]", 10 * MS, 0, 0),
    ]
    by_reason = ebs.shares("--event", "wall", "--by", "reason", key="reason")
    assert by_reason == {"synchronization": 60, "running": 30, "preemption": 10}


def test_wall_does_not_give_unseen_kernel_time_to_user_code(ebs):
    schedule([{**CLOCK, "kernel": False}], switch_stacks=True).write(ebs)
    assert ebs.shares("--event", "wall")["[running, not sampled]"] == 26


def test_off_cpu_is_clipped_to_the_range_and_agrees_with_threads(ebs):
    schedule().write(ebs)
    window = ("--from", "30ms", "--to", "85ms")
    (waits,) = ebs.json("report", "--event", "off-cpu", "--by", "thread", *window)
    (switches,) = ebs.json("report", "--event", "switches", "--by", "thread", *window)
    thread = next(row for row in ebs.json("threads", *window) if row["tid"] == 700)
    assert (waits["self_synchronization"], waits["self_preemption"]) == (40 * MS, 5 * MS)
    assert (thread["waiting_s"], thread["preempted_s"]) == (0.04, 0.005)
    assert switches["self"] == switches["self_preemption"] == thread["switches"] == 1
    assert waits["error_pct"] == 0


def test_what_was_not_recorded_is_an_error_not_an_empty_answer(ebs):
    schedule().write(ebs)
    refused = ebs("report", "--event", "off-cpu", "--tree", "top-down", status=1)
    assert not refused.stdout and "--switch-stacks" in refused.stderr
    calls().write(ebs)
    assert "--no-switches" in ebs("report", "--event", "wall", "--by", "cpu", status=1).stderr
    Script([]).write(ebs)
    assert "--events none" in ebs("report").stderr


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--by fucntion", "did you mean function?"),
        ("--by=", "choose from function"),
        ("--tree up", "choose from top-down, bottom-up"),
        ("--event page-fault", "did you mean page-faults?"),
        ("--limit -1", "--limit"),
        ("--min-pct lots", "not a percentage"),
        ("--format xml", "table, csv, json"),
        ("--imbalance", "one result"),
        ("--imbalance --by rank", "--by rank,function"),
    ],
)
def test_wrong_usage(ebs, arguments, words):
    assert words in ebs("report", calls().write(ebs), *arguments.split(), status=2).stderr


def test_the_reader_is_told_what_is_missing(ebs):
    event = {**FAULTS, "counted": 4000, "throttles": 3, "running_pct": 50}
    script = Script([event], lost=7, complete=False)
    script.sample("main", 9).sample("work", 1, root="truncated").write(ebs)
    table = ebs("report").stdout
    notices = ebs("report", "--format", "csv").stderr
    for words in ("incomplete", "throttled page-faults 3 times", "counter for 50.0%", "7 records"):
        assert words in table and words in notices
    assert "50.0% of the 4,000 counted is unsampled" in table and "90.0% of stacks" in table

    info = ebs.info()
    assert (info["complete"], info["stop_reason"], info["lost"]) == (False, "error", 7)
    assert (info["samples"], info["complete_stacks"], info["cpus"]) == (10, 9, [0, 1])
    figures = columns(info["events"], "estimated", "unsampled", "running_pct", "throttles")
    assert figures == [(2000, 2000, 50, 3)]
    (row,) = csv.DictReader(io.StringIO(ebs("info", "--format", "csv").stdout))
    assert list(row) == list(info) and json.loads(row["events"]) == info["events"]
    assert "throttled 3 times" in ebs("info").stdout


def test_info_finds_damage_that_opening_does_not(ebs):
    sizes = ("--samples", 100000, "--switches", 0)
    ebs.make_result("r000.ebs", *sizes)
    assert ebs.info()["complete"]
    data = bytearray((ebs.folder / "r000.ebs").read_bytes())
    data[len(data) // 2] ^= 1
    (ebs.folder / "r000.ebs").write_bytes(data)
    info = ebs.info()
    assert not info["complete"] and "damaged" in info["warnings"][0]
    assert info["samples"] == sum(row["samples"] for row in ebs.json("report")) < 100000


def test_ranks_merge_and_the_slow_one_is_named(ebs):
    for rank, solving in enumerate([10, 10, 40, 20]):
        script = Script([{**FAULTS, "period": 1}], rank=rank, host=f"node{rank // 2}")
        script.sample("main solve", solving).sample("main wait", 40 - solving)
        script.write(ebs, f"job/{9 - rank}.ebs")
    Script([{**FAULTS, "period": 1}], rank=1).sample("main wait", 8).write(ebs, "job/again.ebs")
    assert columns(ebs.json("report", "job"), "function", "self")[:2] == [
        ("wait", 88),
        ("solve", 80),
    ]
    by_rank = ebs.json("report", "job", "--by", "rank")
    assert columns(by_rank, "rank", "self") == [(1, 48), (0, 40), (2, 40), (3, 40)]
    by_host = ebs.json("report", "job", "--by", "host")
    assert columns(by_host, "host", "self") == [("node0", 88), ("node1", 80)]
    assert len({row["file"] for row in ebs.json("report", "job", "--by", "thread")}) == 5
    rows = ebs.json("report", "job", "--imbalance")
    assert columns(rows, "function", "min", "mean", "max", "max_rank", "total_max") == [
        ("solve", 10, 20, 40, 2, 40),
        ("wait", 0, 22, 38, 1, 38),
        ("main", 0, 0, 0, None, 48),
    ]


@pytest.mark.parametrize("tree", [(), ("--tree", "top-down"), ("--tree", "bottom-up")])
def test_merged_results_are_the_sum_of_their_parts(ebs, tree):
    sizes = ("--samples", 300, "--stacks", 200, "--functions", 20)
    ebs.make_result("job", "--ranks", 12, *sizes)
    whole, summed = ebs.json("report", "job", *tree), {}
    for row in ebs.json("report", "job", "--by", "rank,function"):
        summed[row["function"]] = summed.get(row["function"], 0) + row["self"]
    merged = dict.fromkeys(summed, 0)
    for row in whole:
        merged[row["function"]] += row["self"] if "bottom-up" not in tree or not row["depth"] else 0
    assert merged == summed and sum(merged.values()) == 12 * 300 * MS
    assert ebs.json("report", "job", *tree) == whole


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize(
    "name, in_json, in_csv",
    [
        (b'a,"b";c', 'a,"b";c', 'a,"b";c'),
        (b"=1+1", "=1+1", "'=1+1"),
        (b" @SUM(1,2)", " @SUM(1,2)", "' @SUM(1,2)"),
        (b"-%s%n", "-%s%n", "'-%s%n"),
        (b"\x1b[2J\r\n\t", "\x1b[2J\r\n\t", "\\x1b[2J\\x0d\\x0a\\x09"),
        (b"\xff\xe6\x97\xa5\xe2\x80\xae", "\ufffd\u65e5\u202e", "\ufffd\u65e5\\u202e"),
    ],
)
def test_names_stay_text(ebs, locale, name, in_json, in_csv):
    made = ("-o", "r000.ebs", "--samples", 200, "--stacks", 1, "--threads", 1, "--functions", 2)
    finish(ebs.spawn(ebs.tool("make_result"), *made, "--name", os.fsdecode(name)))
    report, env = ("report", "--by", "thread,function"), {"LC_ALL": locale}
    (row,) = ebs.json(*report, env=env)
    assert row["name"] == row["function"] == in_json
    (row,) = csv.DictReader(io.StringIO(ebs(*report, "--format", "csv", env=env).stdout))
    assert row["name"] == row["function"] == in_csv
    for command in (report, ("info",), ("diff", "r000.ebs", "r000.ebs")):
        text = ebs(*command, env=env).stdout
        assert in_csv.lstrip("'") in text and text.replace("\n", "").isprintable()


def test_long_names_fit_a_terminal(ebs):
    arguments = "<" + "std::pair<int, long>, " * 40 + "int>"
    template = f"std::map{arguments}::operator<<(std::vector{arguments} const&)"
    Script().sample([template], 2).sample(["\u65e5" * 500 + "_end"]).write(ebs)
    assert ebs.json("report")[0]["function"] == template
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 90))
    finish(ebs.start("report", stdout=theirs, stdin=subprocess.DEVNULL, env={"COLUMNS": "90"}))
    os.close(theirs)
    lines = os.read(ours, 65536).decode().splitlines()
    os.close(ours)
    assert lines[1].endswith("std::map<...>::operator<<(...)") and lines[2].endswith("\u65e5_end")
    assert 80 < len(lines[2]) + lines[2].count("\u65e5") <= 90


def test_a_long_table_stays_aligned_from_page_to_page(ebs):
    ebs.make_result("r000.ebs", "--samples", 5000)
    arguments = ("report", "--by", "thread,cpu,function")
    header, *lines = ebs(*arguments).stdout.split("\n\n")[0].splitlines()
    rows = ebs.json(*arguments)
    assert len(rows) > 5000
    assert [line[header.index("function") :] for line in lines] == [r["function"] for r in rows]


def test_a_merge_of_results_with_and_without_the_kernel_says_so(ebs):
    Script().sample("main", 5).write(ebs, "all.ebs")
    Script([{**CLOCK, "kernel": False}]).sample("main", 5).write(ebs, "user.ebs")
    assert "samples of user code" in ebs("report", "user.ebs").stdout
    merged = ebs("report", "all.ebs", "user.ebs").stdout
    assert "of user code" not in merged and "kernel code in 1 of its 2 results" in merged


def test_a_result_that_is_named_twice_counts_once(ebs):
    Script().sample("main", 5).write(ebs, "job/a.ebs")
    Script().sample("main", 7).write(ebs, "job/b.ebs")
    (ebs.folder / "job/latest.ebs").symlink_to("b.ebs")
    rows = ebs.json("report", "job", "./job/a.ebs", "--by", "file")
    assert columns(rows, "file", "samples") == [("job/b.ebs", 7), ("job/a.ebs", 5)]
