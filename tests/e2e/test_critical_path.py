"""`report --event critical-path`. A program's start can wait for the disk, and on a busy machine
most of a path is waiting for a CPU. So the tests go by seconds of the rest, not by shares."""

import json

import pytest
from harness import needs_root
from profiles import build, needs
from scripted import MS, Script

PATH = ("--event", "critical-path")
FOR_CPU = "[waiting for a CPU]"
CLOCK = ("--events", "cpu-clock")


def record(ebs, *command, options=(), env=None):
    return ebs("run", "-o", "r.ebs", *CLOCK, *options, "--", *command, env=env).stdout


def seconds(ebs, key, *arguments, column="total"):
    """The path by `key`, without the waits for a CPU."""
    found = {}
    keys = "function,reason" if key == "function" else "thread,reason"
    for row in ebs.json("report", *PATH, "--by", keys, "--no-inline", *arguments):
        if row["reason"] != "cpu":
            found[row[key]] = found.get(row[key], 0) + row[column] / 1e9
    return found


def assert_sums_to_elapsed(ebs):
    info = ebs.info()
    whole = sum(row["self"] for row in ebs.json("report", *PATH)) / 1e9
    assert whole == pytest.approx(info["sampling_end_s"] - info["sampling_start_s"], rel=0.001)


def unhindered(ebs, *arguments):
    truth = json.loads(record(ebs, ebs.workload("critical"), *arguments))
    return truth["elapsed_s"] - truth["queued_s"]


@needs_root
@pytest.mark.alone
def test_the_busiest_thread_delays_nobody(ebs):
    record(ebs, ebs.workload("critical"), 0.1, 0.25, 100, options=["--switch-stacks"])
    assert_sums_to_elapsed(ebs)
    found = seconds(ebs, "function")
    expected = {"compute": 0.25, "prepare": 0.1, "[waiting for a timer]": 0.05, "nap": 0.05}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.02), found
    assert seconds(ebs, "name").get("busy", 0) < 0.008
    assert "uncertain" not in ebs("report", *PATH).stderr


@needs_root
@pytest.mark.alone
def test_shortening_the_top_function_shortens_the_run_and_the_busiest_does_not(ebs):
    before = unhindered(ebs, 0.05, 0.2, 100)
    on_path = seconds(ebs, "function", column="self")
    assert max(on_path, key=on_path.get) == "compute"
    cpu = ebs.shares("--no-inline")
    assert cpu["busy"] > cpu["compute"]
    assert unhindered(ebs, 0.05, 0.1, 100) == pytest.approx(before - 0.1, abs=0.03)
    assert unhindered(ebs, 0.05, 0.2, 0.1) == pytest.approx(before, abs=0.03)


@needs_root
@pytest.mark.parametrize("mode", ["worker-exits", "main-leaves"])
def test_a_thread_that_is_killed_by_another_ones_exit_is_not_on_it(ebs, mode):
    """In the second case the busy thread has ended, so that the worker is the last."""
    busy_s = 100 if mode == "worker-exits" else 0.05
    record(ebs, "sh", "-c", f"{ebs.workload('critical')} 0.01 0.3 {busy_s} {mode}; true")
    found = seconds(ebs, "name")
    assert found["worker"] > 0.28 and found.get("busy", 0) < 0.006, found


STAGE = """
#include <unistd.h>
static char block[65536];
int main(int argc, char **argv)
{
    for (int i = 0; i < 20; i++) {
        for (long got = 0; argc > 2 && got < (long)sizeof block;)
            got += read(0, block, sizeof block - got);
        BURN(atof(argv[1]) / 20);
        if (write(1, block, sizeof block) < 0)
            return 1;
    }
    return 0;
}
"""


def stages(folder, *names):
    program = build(folder, "stage", STAGE)
    for name in names:
        (folder / name).hardlink_to(program)


@needs_root
@pytest.mark.alone
def test_a_pipeline_takes_as_long_as_its_slowest_stage(ebs, folder):
    stages(folder, "first", "slow", "last")
    record(ebs, "sh", "-c", "./first 0.04 | ./slow 0.4 reads | ./last 0.04 reads >/dev/null")
    assert_sums_to_elapsed(ebs)
    found = seconds(ebs, "name")
    assert found["slow"] > 4 * (found.get("first", 0) + found.get("last", 0)), found
    assert found["slow"] > 0.36


@needs_root
@needs("make")
@pytest.mark.alone
def test_a_parallel_make_takes_as_long_as_its_longest_chain(ebs, folder):
    stages(folder, "generate", "compile", "aside", "link")
    # The side job starts first: make waits for each job to begin, however long that takes.
    rules = {"link 0.1": "aside compile", "compile 0.2": "generate", "generate 0.1": ""}
    (folder / "Makefile").write_text(
        "".join(
            f".PHONY: {job.split()[0]}\n{job.split()[0]}: {needed}\n\t./{job} >/dev/null\n"
            for job, needed in {**rules, "aside 0.05": ""}.items()
        )
    )
    record(ebs, "make", "-s", "-j2", env={"MAKEFLAGS": ""})
    assert_sums_to_elapsed(ebs)
    found = seconds(ebs, "name")
    assert [found["generate"], found["compile"], found["link"]] == pytest.approx(
        [0.1, 0.2, 0.1], abs=0.02
    )
    # Only its exec, which make waited for, may be on the path.
    assert found.get("aside", 0) < 0.01


UNEVEN = """
DISTINCT void light(void) { BURN(0.004); }
DISTINCT void heavy(void) { BURN(0.06); }
DISTINCT void serial(void) { BURN(0.02); }
int main(void)
{
    for (int step = 0; step < 5; step++) {
        serial();
#pragma omp parallel for num_threads(2) schedule(static)
        for (int i = 0; i < 2; i++)
            i ? heavy() : light();
    }
}
"""


@needs_root
@pytest.mark.alone
def test_an_openmp_loop_takes_as_long_as_its_heaviest_share(ebs, folder):
    program = build(folder, "uneven", UNEVEN, "-fopenmp")
    record(ebs, program, env={"OMP_WAIT_POLICY": "passive"})
    found = seconds(ebs, "function")
    assert [found["heavy"], found["serial"]] == pytest.approx([0.3, 0.1], abs=0.02), found
    assert found.get("light", 0) < 0.02


@needs_root
def test_spinning_is_called_uncertain(ebs):
    record(ebs, ebs.workload("critical"), 0.01, 0.2, 0, "spin")
    notice = ebs("report", *PATH).stderr
    assert "uncertain, above all in critical (" in notice and "in spin_wait, which spins" in notice


def test_without_wakers_it_follows_forks_and_says_where_it_is_uncertain(ebs):
    record(ebs, ebs.workload("critical"), 0.02, 0.2, 0, options=["--no-wakers"])
    assert_sums_to_elapsed(ebs)
    assert seconds(ebs, "function")["[waiting, waker unknown]"] > 0.24
    assert "in waits with no known waker" in ebs("report", *PATH).stderr
    assert seconds(ebs, "function", "--thread", "worker")["compute"] == pytest.approx(0.2, abs=0.02)


def handing_over():
    """main works until 20 ms, the worker from 25 to 60, and main again from 62."""
    script = Script(wakers=True).switch(0, "running").switch(0, "blocked", thread=1, cpu=1)
    script.switch(19, "woken", thread=1, other=0).switch(20, "blocked")
    script.switch(25, "in", thread=1, cpu=1).switch(60, "woken", other=1).switch(62, "in")
    script.sample("main parse", ms=10).sample("main print", ms=70)
    script.sample("work solve", ms=40, thread=1, cpu=1)
    return script.sample("work tidy", ms=80, thread=1, cpu=1)


@pytest.mark.parametrize(
    "filters, expected",
    [
        ((), {"parse": 28.5, "print": 28.5, "solve": 35, FOR_CPU: 8}),
        (("--to", "50ms"), {"parse": 19, "solve": 25, FOR_CPU: 6}),
        (("--from", "30ms"), {"print": 38, "solve": 30, FOR_CPU: 2}),
        (("--thread", "worker"), {"parse": 19, "solve": 37.5, "tidy": 37.5, FOR_CPU: 6}),
    ],
)
def test_a_scripted_path_to_the_nanosecond(ebs, filters, expected):
    handing_over().write(ebs)
    found = ebs.shares(*PATH, *filters, column="self")
    assert {name: ns / MS for name, ns in found.items() if ns} == expected


def test_an_open_choice_of_the_last_thread_is_told(ebs):
    handing_over().write(ebs)
    assert "2 threads were at work at 0.100 s" in ebs("report", *PATH).stderr
    assert "at work" not in ebs("report", *PATH, "--to", "50ms").stderr
