"""Regions, from ebs.h and from --control to every reader. Tests that attach run alone: another
test's ebs of the whole machine could take the regions first."""

import json
import os
import signal
import sqlite3
import subprocess

import pytest
from browser import Browser
from cgroups import Run
from harness import SOURCE, finish, needs_root, wait_until
from perfetto_reader import Trace
from profiles import needs, shell
from pytest import approx


def record(ebs, *words, options=()):
    done = ebs("run", "-o", "r.ebs", *options, "--", ebs.workload("marked"), *words)
    return json.loads(done.stdout or "{}")


def regions(ebs, *arguments):
    return {row["region"]: row for row in ebs.json("regions", *arguments)}


def counts(ebs, *arguments):
    return {name: row["count"] for name, row in regions(ebs, *arguments).items()}


def test_lengths_and_costs_are_the_programs_own(any_ebs):
    truth = record(any_ebs, "requests", 100, options=("--events", "cpu-clock"))
    found = regions(any_ebs)
    assert counts(any_ebs) == {"request": 100, "parse": 100}
    assert found["request"]["longest_s"] == approx(truth["longest_s"], rel=0.02)
    assert 0.004 < found["request"]["median_s"] <= found["request"]["p99_s"] < 0.5

    rows = {row["region"]: row for row in any_ebs.json("report", "--by", "region")}
    assert rows["parse"]["self_pct"] > 70 and rows["request"]["self_pct"] > 3
    for column in ("count", "median_s", "p99_s", "longest_s"):
        assert rows["parse"][column] == found["parse"][column]
    assert "stall" not in any_ebs.shares("--region", "parse")
    slowest = any_ebs.shares("--region", "request", "--slowest", 1, column="total_pct")
    assert slowest["stall"] > 70
    assert counts(any_ebs, "--region", "request", "--slowest", "2%") == {"request": 2, "parse": 2}
    first, *_ = any_ebs.json("regions", "--instances")
    assert first["length_s"] == found["request"]["longest_s"]


def test_time_is_cut_at_the_edges_of_regions(ebs):
    record(ebs, "requests", 20)
    found = regions(ebs)
    inner = found["parse"]["total_s"]
    lengths = {"parse": inner, "request": found["request"]["total_s"] - inner}
    wall = ebs.shares("--event", "wall", "--by", "region", key="region", column="self")
    threads = {row["region"]: row for row in ebs.json("threads", "--by", "region")}
    timeline = {
        row["region"]: row for row in ebs.json("timeline", "--by", "region", "--interval", 99)
    }
    for name, length in lengths.items():
        assert wall[name] / 1e9 == approx(length, abs=1e-5)
        assert threads[name]["recorded_s"] == approx(length, abs=1e-5)
    assert threads["request"]["waiting_s"] > 0.5 and threads["parse"]["waiting_s"] < 0.01
    assert timeline["request"]["waiting_pct"] > 1 > timeline["parse"]["waiting_pct"]
    (only,) = ebs.json("threads", "--region", "parse")
    assert only["recorded_s"] == approx(inner, abs=1e-5)
    for region, waits in (("parse", 0), ("request", 21)):
        switches = ebs.json("switches", "--region", region)
        assert sum(row["reason"] == "synchronization" for row in switches) == waits
    assert "stall" not in ebs("export", "--format", "folded", "--region", "parse").stdout


@needs_root
def test_the_critical_path_of_a_region(ebs):
    record(ebs, "requests", 20)
    found, path = regions(ebs), ("--event", "critical-path")
    by_region = ebs.shares(*path, "--by", "region", key="region", column="self")
    assert by_region["parse"] / 1e9 == approx(found["parse"]["total_s"], rel=0.001)
    slowest = ebs.shares(*path, "--region", "request", "--slowest", 1, column="self")
    assert sum(slowest.values()) / 1e9 == approx(found["request"]["longest_s"], rel=0.001)
    each = ebs.shares(*path, "--region", "parse", column="self")
    assert sum(each.values()) / 1e9 == approx(found["parse"]["total_s"], rel=0.001)
    assert "stall" not in each


def test_short_threads_and_forked_children_lose_nothing(any_ebs):
    record(any_ebs, "family", 300)
    assert counts(any_ebs) == {"main": 1, "thread": 300, "child": 300}
    assert len({row["thread"] for row in any_ebs.json("regions", "--instances")}) == 601
    assert any_ebs("regions").stderr == ""


def test_flaws_are_shown_and_names_stay_text(ebs):
    record(ebs, "flaws")
    found = regions(ebs)
    assert (found["never"]["never_ended"], found["never"]["median_s"]) == (1, None)
    assert found["twice"]["ended_twice"] == 1
    assert ("0123456789" * 7)[:62] in found
    assert "\x1b" not in ebs("regions").stdout
    said = ebs("report", "--by", "region").stderr
    assert "'never' never ended" in said and "'twice' ended twice" in said
    ebs("export", "-o", "r.html")
    assert "<b>=" not in (ebs.folder / "r.html").read_text()


def test_a_flood_is_counted_as_lost_and_never_blocks(ebs):
    script = f"kill -STOP $PPID; {ebs.workload('marked')} flood 100000; kill -CONT $PPID"
    said = ebs("run", "--", "sh", "-c", script).stderr
    found, lost = counts(ebs), ebs.info()["lost"]
    assert found["all"] == 1 and lost > 90000 and found["drop"] + lost == 100000
    assert f"{lost} regions were lost" in said and str(lost) in ebs("regions").stderr


def attach_and_serve(ebs, server, pid):
    assert server.stdout.readline() == "ready\n"
    for name in ("first.ebs", "second.ebs"):
        run = ebs.start("run", "-o", name, "--pid", pid())
        wait_until((ebs.folder / name).exists)
        for _ in range(5):
            print(file=server.stdin, flush=True)
            server.stdout.readline()
        run.send_signal(signal.SIGTERM)
        finish(run)
        assert counts(ebs, name) == {"serving": 1, "line": 5}
        assert regions(ebs, name)["serving"]["cut"] == 1
    finish(server)


@pytest.mark.alone
def test_attaching_sees_the_region_that_is_open(any_ebs):
    server = any_ebs.spawn(any_ebs.workload("marked"), "serve", stdin=subprocess.PIPE)
    attach_and_serve(any_ebs, server, lambda: server.pid)


@needs_root
@pytest.mark.alone
def test_attaching_to_a_program_in_a_pid_namespace(ebs):
    command = ("unshare", "--pid", "--fork", ebs.workload("marked"), "serve")
    server = ebs.spawn(*command, stdin=subprocess.PIPE)
    attach_and_serve(ebs, server, lambda: server.pid)


@pytest.mark.alone
def test_a_program_that_starts_after_attaching(any_ebs):
    script = f"read x; exec {any_ebs.workload('marked')} requests 30"
    program = any_ebs.spawn("sh", "-c", script, stdin=subprocess.PIPE)
    run = any_ebs.start("run", "-o", "r.ebs", "--pid", program.pid)
    wait_until((any_ebs.folder / "r.ebs").exists)
    finish(program)
    finish(run)
    assert 23 < counts(any_ebs)["request"] <= 30


@needs_root
def test_an_ebs_of_the_whole_machine_leaves_them_to_the_launcher(ebs):
    """The launcher is held up, so that the other finds the program first."""
    script = f"kill -STOP $PPID; {ebs.workload('marked')} requests 20; kill -CONT $PPID"
    with Run(ebs, "run", "--system-wide", "-o", "machine.ebs"):
        ebs("run", "-o", "r.ebs", "--", "sh", "-c", script)
    assert counts(ebs, "r.ebs") == {"request": 20, "parse": 20}


def test_nothing_is_kept_of_a_delay(ebs):
    record(ebs, "bursts", 60000, options=("--delay", "0.3"))
    assert 0 < counts(ebs)["drop"] < 60000
    assert min(row["start_s"] for row in ebs.json("regions", "--instances")) >= 0.3


def test_damaged_memory_gives_losses_and_a_whole_result(ebs):
    record(ebs, "scribble", 60)
    info = ebs.info()
    assert info["complete"] and info["lost"] > 0 and counts(ebs)["sane"] == 1
    ebs("report", "--by", "region")


def test_a_script_marks_phases(ebs):
    for fifo in ("ctl", "ack"):
        os.mkfifo(ebs.folder / fifo)
    tell, work = "echo %s >ctl; read answer <ack", ebs.workload("fault_threads")
    script = (
        f"{tell % 'mark warm up'}; {work} 0 2000; {tell % 'mark'}; {work} 0 1000; "
        f"{tell % 'mark run'}; {work} 0 4000"
    )
    options = ("--control", "fifo:ctl,ack", "--events", "page-faults", "--sample-after", 1)
    ebs("run", *options, "--stacks", "none", "--", "sh", "-c", script)
    faults = ebs.shares("--by", "region", key="region", column="self")
    assert faults == approx({"warm up": 2150, "[no region]": 1200, "run": 4150}, abs=200)
    assert sum(ebs.shares("--region", "run", column="self").values()) == faults["run"]


@pytest.mark.parametrize(
    "options, words",
    [
        ("--region pasre", "did you mean parse?"),
        ("--slowest 3", "add --region"),
        ("--region parse --slowest 0", "such as 10"),
        ("--region parse --slowest 101%", "such as 1%"),
    ],
)
def test_mistakes(ebs, options, words):
    record(ebs, "requests", 1)
    assert words in ebs("report", *options.split(), status=2).stderr


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "g++ -xc++ -std=c++11 -Wold-style-cast"])
def test_the_header_needs_no_library_and_is_shared_with_one(ebs, compiler):
    needs(compiler.split()[0])
    inner = 'ebs::region scope("inner");' if "++" in compiler else ""
    inner = inner or 'ebs_region_begin("inner"); ebs_region_end();'
    (ebs.folder / "lib.c").write_text(f'#include "ebs.h"\nvoid work(void) {{ {inner} }}\n')
    (ebs.folder / "main.c").write_text(
        '#include "ebs.h"\nvoid work(void);\n'
        'int main(void) { ebs_region_begin("outer"); work(); ebs_region_end(); return 0; }\n'
    )
    flags = f"{compiler} -O2 -Wall -Wextra -pedantic -Werror -I {SOURCE}/include"
    shell(ebs.folder, f"{flags} -shared -fPIC lib.c -o lib.so && {flags} main.c -xnone ./lib.so")
    shell(ebs.folder, f"./a.out && {flags} -DEBS_NO_REGIONS -c lib.c")
    ebs("run", "--", "./a.out")
    assert counts(ebs, "--region", "outer") == {"outer": 1, "inner": 1}


def test_regions_reach_perfetto(ebs):
    record(ebs, "requests", 3)
    ebs("export", "-o", "r.pftrace")
    slices = Trace(ebs.folder / "r.pftrace").regions
    assert [(each.name, each.depth) for each in slices] == [("parse", 1), ("request", 0)] * 3
    longest = max(each.end - each.start for each in slices)
    assert longest / 1e9 == approx(regions(ebs)["request"]["longest_s"], abs=1e-9)


@pytest.mark.slow
def test_regions_reach_the_page(ebs):
    needs("node", "chromium")
    record(ebs, "requests", 10)
    ebs("export", "-o", "r.html")
    slow, *_ = ebs.json("regions", "--instances")
    browser = Browser()
    try:
        browser.open(ebs.folder / "r.html", f"view={slow['start_s']},{slow['start_s'] + 0.4}")
        outer, inner = [key for key in browser.lanes() if key.startswith("regions:")]
        tip = browser.hover(*browser.point(outer))
        assert "Region request" in browser.text("#tooltip")
        assert float(tip["Start"].split()[0]) == approx(slow["start_s"], abs=1e-5)
        assert browser.pixel(*browser.point(outer)) != browser.pixel(*browser.point(inner))
    finally:
        browser.close()


@needs_root
def test_waits_and_switches_by_region(ebs):
    record(ebs, "requests", 20, options=("--switch-stacks",))
    sums = {}
    for row in ebs.json("waits", "--by", "region"):
        sums[row["region"]] = sums.get(row["region"], 0) + row["total_s"]
    inside = sum(row["total_s"] for row in ebs.json("waits", "--region", "request"))
    assert sums["request"] > 0.5
    assert sums["request"] + sums.get("parse", 0) == approx(inside, abs=1e-5)
    sleeps = ebs.json("switches", "--by", "region", "--reason", "sleep")
    assert [row["region"] for row in sleeps].count("request") == 21


def test_a_region_with_no_samples_has_its_lengths_in_report(ebs):
    record(ebs, "requests", 5, options=("--events", "major-faults", "--sample-after", 1000))
    rows = ebs.json("report", "--by", "region")
    assert {row["region"]: (row["count"], row["self"]) for row in rows} == {
        "request": (5, 0),
        "parse": (5, 0),
    }
    assert "parse" in ebs("report", "--by", "region").stdout


def test_regions_reach_sqlite(ebs):
    record(ebs, "requests", 20)
    ebs("export", "--format", "sqlite", "-o", "r.db")
    query = """SELECT own.name, up.name, own.depth, count(*), sum(own.end_ns - own.start_ns)
        FROM regions own LEFT JOIN regions up ON up.id = own.parent_id
        JOIN threads ON threads.id = own.thread_id GROUP BY 1, 2, 3"""
    rows = sqlite3.connect(ebs.folder / "r.db").execute(query).fetchall()
    assert [row[:4] for row in rows] == [("parse", "request", 1, 20), ("request", None, 0, 20)]
    assert rows[1][4] / 1e9 == approx(regions(ebs)["request"]["total_s"], abs=1e-5)


def test_runs_are_compared_by_region(ebs):
    for count in (10, 100):
        record(ebs, "requests", count, options=("--events", "cpu-clock", "-o", f"{count}.ebs"))
    sides = ("diff", "10.ebs", "100.ebs")
    rows = {row["region"]: row for row in ebs.json(*sides, "--by", "region")}
    assert rows["parse"]["after"] - rows["parse"]["before"] == approx(90 * 3e6, rel=0.2)
    assert rows["parse"]["significant"] and not rows["request"]["significant"]
    assert 2 * rows[None]["after"] == sum(row["after"] for row in rows.values())
    for compare in ("self", "total"):
        both = ebs.json(*sides, "--by", "region,function", "--compare", compare)
        assert {row["region"] for row in both if row["function"] == "stall"} == {"request"}
        assert both[0]["after"] == rows[None]["after"]
    failed = ebs(*sides, "--by", "region", "--fail-above", 50, status=3)
    assert "[total], region parse: +" in failed.stderr
