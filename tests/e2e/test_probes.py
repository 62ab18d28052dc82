"""Probes and tracepoints as events. Each test probes a copy of its own of a program."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import finish, wait_until
from machine import KERNEL, needs_uprobes, read_tracefs

pytestmark = needs_uprobes

HANDLE = "uprobe:./probed:handle"
ORDER = "usdt:./probed:shop:order"


@pytest.fixture(autouse=True)
def probed(ebs, folder):
    return Path(shutil.copy(ebs.workload("probed"), folder))


def counts(ebs, events, *command):
    ebs("stat", "--events", events, "--format", "json", "--print-to", "counts", "--", *command)
    rows = json.loads((ebs.folder / "counts").read_text())
    return {row["name"]: row["value"] for row in rows if ":" in row["name"]}


def samples(ebs, *options):
    rows = ebs.json("report", *options)
    return {row["function"]: row["samples"] for row in rows if row["samples"]}


def stacks(ebs, *options):
    lines = ebs("export", "--format", "folded", "-o", "-", *options).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def test_every_call_of_threads_and_children_is_counted(ebs):
    found = counts(ebs, f"{HANDLE},usdt:./probed:shop:*", "./probed", 2000, 0, 3)
    assert found == {HANDLE: 20000, ORDER: 20000, "usdt:./probed:shop:refund": 2000}


@pytest.mark.parametrize("event", [HANDLE, ORDER])
def test_each_hit_of_a_rare_probe_is_a_sample_with_its_callers(ebs, event):
    ebs("run", "--events", event, "--", "./probed", 90, 0.001, 3)
    assert samples(ebs) == {"handle": 900}
    by_caller = {}
    for stack, count in stacks(ebs).items():
        tail = ";".join(stack.split(";")[-3:])
        by_caller[tail] = by_caller.get(tail, 0) + count
    assert by_caller == {"serve;from_web;handle": 720, "serve;from_phone;handle": 180}


def test_each_hit_of_a_rare_tracepoint_is_a_sample(ebs):
    ebs("run", "--events", "syscalls:sys_enter_clock_nanosleep", "--", "./probed", 930, 0.0005)
    assert sum(samples(ebs).values()) == 930


@pytest.mark.skipif(os.cpu_count() > 8, reason="with many CPUs, each has a small buffer")
def test_a_burst_of_hits_fits_the_buffers(ebs):
    ebs("run", "--events", ORDER, "--", "./probed", 930 * 2 // max(os.cpu_count(), 2))
    info = ebs.info()
    assert info["lost"] == 0 and info["samples"] == info["events"][0]["counted"] > 200


def test_each_match_that_was_hit_has_a_table_of_its_own(ebs):
    ebs("run", "--events", "syscalls:sys_enter_clock_*", "--", "./probed", 25, 0.0001)
    text = ebs("report").stdout
    assert re.search(r"total +syscalls:sys_enter_clock_nanosleep +module.*\n100.0% .* 25 ", text)
    assert "clock_settime" not in text and "events never happened" in text


def test_a_frequent_probe_is_calibrated_unless_its_name_forbids_it(ebs):
    """There are enough calls to outlast the 80 ms of CPU time that the first value takes."""
    command = ("--rate", 10, "--stacks", "none", "--", "./probed", 30000, 0.00001)
    ebs("run", "--events", ORDER, *command)
    event = ebs.info()["events"][0]
    assert event["counted"] == pytest.approx(30000, rel=0.01) and event["samples"] < 24000
    ebs("run", "--events", f"{ORDER}:period=1", *command)
    assert samples(ebs) == {"handle": 30000}


def test_a_wildcard_gives_each_tracepoint(ebs):
    found = counts(ebs, "syscalls:sys_e*_clock_nanosleep", "./probed", 25, 0.0001)
    assert found == {f"syscalls:sys_{side}_clock_nanosleep": 25 for side in ("enter", "exit")}


def test_a_stripped_function_is_probed_by_its_address(ebs, probed):
    symbols = subprocess.check_output(["nm", probed], text=True).splitlines()
    address = next(int(line.split()[0], 16) for line in symbols if line.endswith(" handle"))
    subprocess.run(["strip", probed], check=True)
    event = f"uprobe:./probed:{address:#x}"
    assert counts(ebs, event, "./probed", 7) == {event: 7}
    inside = ebs("stat", "--events", f"uprobe:./probed:{address + 1:#x}", "--", "true", status=2)
    assert "no function of ./probed starts at" in inside.stderr


def test_overloads_in_a_library_with_an_awkward_path(ebs, folder):
    (folder / "a b").mkdir()
    (folder / "lib.cc").write_text(
        "namespace ns { int parse(int a, int b) { return a + b; } int parse(char) { return 0; } }"
    )
    (folder / "app.cc").write_text(
        "namespace ns { int parse(int, int); int parse(char); }"
        "int main() { for (int i = 0; i < 5; i++) ns::parse(i, i); return ns::parse('x'); }"
    )
    finish(ebs.spawn("g++", "-shared", "-fPIC", "lib.cc", "-o", folder / "a b/lib.so"))
    finish(ebs.spawn("g++", "app.cc", folder / "a b/lib.so", "-o", "app"))
    names = [f"uprobe:a b/lib.so:{name}" for name in ("ns::parse", "ns::parse(int, int)")]
    assert counts(ebs, ",".join(names), "./app") == dict(zip(names, (6, 5)))


def test_an_activity_file_keeps_a_wildcard(ebs, folder):
    (folder / "a.xml").write_text(ebs("check", "--events", "usdt:./probed:shop:*").stdout)
    ebs("run", "--config", "a.xml", "--", "./probed", 50)
    assert [event["counted"] for event in ebs.info()["events"]] == [50, 5]


def test_events_lists_the_sites(ebs):
    rows = ebs.json("events", "usdt:./probed")
    assert {row["name"]: row["description"] for row in rows} == {
        ORDER: "2 sites, with a semaphore",
        "usdt:./probed:shop:refund": "1 site, with a semaphore",
    }
    names = [row["name"] for row in ebs.json("events", "uprobe:./probed:from_*")]
    assert names == ["uprobe:./probed:from_phone", "uprobe:./probed:from_web"]


@pytest.mark.parametrize(
    "event, words",
    [
        ("uprobe:./probed:handel", "has no function handel; did you mean handle?"),
        ("uprobe:./probed:zzzzzzzz", "`ebs events 'uprobe:./probed:*'` lists"),
        ("usdt:./probed:shop:odrer", "did you mean shop:order?"),
        ("usdt:./plain:a:b", "has no USDT sites; build it with them"),
        ("uprobe:./absent:main", "cannot open ./absent: No such file"),
        ("uprobe:./script:main", "not a script that starts it"),
        ("uprobe:./probed", "write a probe as uprobe:PATH:SYMBOL"),
        ("nothing:like_*", "matches no tracepoint"),
        ("*:*", "the limit is 256; narrow it"),
    ],
)
def test_a_bad_name_is_refused_with_the_remedy(ebs, folder, event, words):
    (folder / "script").write_text("#!/bin/sh\n")
    shutil.copy(ebs.workload("napper"), folder / "plain")
    assert words in ebs("run", "--events", event, "--", "touch", "ran", status=2).stderr
    assert not (folder / "ran").exists() and not list(folder.glob("*.ebs"))


def test_an_ordinary_user_is_told_to_be_root(user_ebs):
    assert "sudo" in user_ebs("stat", "--events", HANDLE, "--", "./probed", status=2).stderr


def changed_code(pid, program):
    """Whether the process's code differs from its file's."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, permissions, offset, *_, path = line.split()
        if path == str(program) and "x" in permissions:
            start, end = (int(address, 16) for address in span.split("-"))
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                code = os.pread(memory.fileno(), end - start, start)
            return code != program.read_bytes()[int(offset, 16) :][: len(code)]
    raise AssertionError("the program is not mapped")


@pytest.mark.alone
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_nothing_stays_behind(ebs, probed, ending):
    before = set(read_tracefs("uprobe_events").splitlines())
    target, bystander = (
        ebs.spawn("./probed", 10, 0, 0, "wait", stdin=subprocess.PIPE) for _ in range(2)
    )
    events = f"{HANDLE},{ORDER}"
    recorder = ebs.start(
        "run", "--events", events, "--pid", target.pid, "-o", "r.ebs", start_new_session=True
    )
    wait_until((ebs.folder / "r.ebs").exists)
    defined = set(read_tracefs("uprobe_events").splitlines()) - before
    assert len(defined) == 3 and changed_code(target.pid, probed)
    print(file=target.stdin, flush=True)
    assert json.loads(target.stdout.readline())["semaphore"] > 0
    if KERNEL >= (6, 12):
        assert not changed_code(bystander.pid, probed)

    os.killpg(recorder.pid, ending)
    finish(recorder, None)
    wait_until(lambda: not defined & set(read_tracefs("uprobe_events").splitlines()))
    assert not changed_code(target.pid, probed)
    assert json.loads(finish(target).stdout) == {"semaphore": 0}
    finish(bystander)
    if ending == signal.SIGINT:
        assert samples(ebs, "--event", HANDLE) == {"handle": 10}


@pytest.mark.alone
def test_the_next_run_removes_what_a_killed_remover_left(ebs):
    before = set(read_tracefs("uprobe_events").splitlines())
    target = ebs.spawn("./probed", 10, 0, 0, "wait", stdin=subprocess.PIPE)
    recorder = ebs.start("run", "--events", HANDLE, "--pid", target.pid, "-o", "r.ebs")
    wait_until((ebs.folder / "r.ebs").exists)
    (remover,) = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    os.kill(int(remover), signal.SIGKILL)
    recorder.kill()
    finish(recorder, None)
    finish(target)
    assert set(read_tracefs("uprobe_events").splitlines()) - before
    assert counts(ebs, HANDLE, "./probed", 3) == {HANDLE: 3}
    assert not set(read_tracefs("uprobe_events").splitlines()) - before
