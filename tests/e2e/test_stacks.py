"""Unwinding, through the real collector."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import finish, needs_root, wait_until
from machine import needs_large_rings, needs_ptrace
from profiles import (
    assert_whole,
    build,
    build_stacks,
    count,
    needs,
    read_stacks,
    record,
    share,
    shell,
    through,
)

QUERY = (
    "with recursive c(x) as (select 1 union all select x + 1 from c where x < {})"
    " select count(distinct printf('%08x', x * 7919 % 100003)) from c"
)
SCRIPT = """import json, re
for _ in range({}):
    re.sub("1", "", json.dumps(sorted(map(str, range(9999)))))
"""
TEMPLATES = """#include <map>
#include <regex>
int main(int, char **v) { std::map<std::string, std::regex> m; return regex_match(v[1], m[*v]); }
"""
LIBRARY = """
static DISTINCT void NAME(double seconds) {
    volatile char room[ROOM];
    for (int i = 0; i < ROOM; i++)
        room[i] = 0;
    BURN(seconds);
}
DISTINCT void enter(double seconds) { NAME(seconds); }
"""
FRAMELESS_LEAF = """
static DISTINCT void leaf(void) { SPIN(100000); }
static DISTINCT void caller(void) { while (thread_cpu_seconds() < 0.2) leaf(); }
static DISTINCT void recurse(int depth) { if (depth > 1) recurse(depth - 1); else caller(); }
DISTINCT int main(void) { recurse(50); return 0; }
"""
GO = """package main
import "time"
var sum uint64
//go:noinline
func leaf() { for i := uint64(0); i < 100000; i++ { sum += i * i } }
//go:noinline
func middle() { for i := 0; i < 3000; i++ { leaf(); time.Now() } }
func worker(done chan bool) { middle(); done <- true }
func main() { done := make(chan bool); go worker(done); <-done }
"""
JAVASCRIPT = """
function innerLoop(n) { let s = 0; while (n--) s = (s * 31 + n) % 1000003; return s }
function outerLoop() { while (process.cpuUsage().user < 6e5) innerLoop(1e5) }
outerLoop(); console.log(JSON.stringify({pid: process.pid}))
"""


def run_case(ebs, case, *arguments, **settings):
    return record(ebs, ebs.workload("stacks"), case, *arguments, **settings)


@pytest.mark.parametrize("case", ["plain", "in_signal", "in_thread", "in_child", "expression"])
def test_frames_are_those_of_backtrace(any_ebs, case):
    stacks, truth = run_case(any_ebs, case)
    expected = truth["return_addresses"]

    def agrees(stack):
        callers = stack.frames[: stack.names.index("leaf")]
        return len(callers) == len(expected) and all(
            address - frame.address in (0, 1) or frame.module == "[vdso]"
            for frame, address in zip(callers, expected)
        )

    assert share(through(stacks, "leaf"), lambda stack: stack.whole and agrees(stack)) >= 0.97


@needs_large_rings
def test_the_copy_grows_to_what_the_program_needs(ebs):
    stacks, _ = run_case(ebs, "deep", 1)
    chain = ("main", "deep", *["recurse"] * 40, "leaf")
    assert share(through(stacks, "leaf"), lambda stack: stack.whole and stack.has(*chain)) >= 0.8


@needs_large_rings
def test_a_copy_that_shrank_under_a_shell_grows_again(ebs):
    program = ebs.workload("stacks")
    script = f"{program} plain 2; ls -l /proc/$PPID/fd >late; {program} deep 1.5"
    script = f"ls -l /proc/$PPID/fd >early; {script}"
    stacks, _ = record(ebs, "sh", "-c", script, options=["--rate", 2000])
    early, late = (
        (ebs.folder / name).read_text().count("perf_event") for name in ("early", "late")
    )
    assert late > early
    assert share(through(stacks, "leaf"), lambda stack: stack.whole and stack.has("deep")) > 0.3


def test_the_kernels_chain_goes_on_where_the_copy_ends(any_ebs):
    program = build_stacks(any_ebs.folder, "-fno-omit-frame-pointer")
    stacks, _ = record(any_ebs, program, "unwritten_buffer")
    own = [stack for stack in stacks if stack.names[-1] == "leaf"]
    assert share(own, lambda stack: stack.has("main", "unwritten_buffer", "leaf")) >= 0.97


def test_a_frame_pointer_stands_in_for_missing_rules(ebs):
    stacks, _ = run_case(ebs, "frame_pointer")
    assert_whole(through(stacks, "leaf"), "main", "frame_pointer", "by_frame_pointer", "leaf")


def test_a_callers_frame_pointer_does_not_make_up_a_call(ebs):
    stacks, _ = run_case(ebs, "no_rules")
    for stack in through(stacks, "by_nothing"):
        assert not stack.whole and stack.names[0] == "by_nothing"
    assert ebs.info("r.ebs")["complete_stacks"] < count(stacks) / 2


def test_frame_pointers_keep_the_caller_of_a_leaf_that_has_none(any_ebs):
    flags = "-fno-omit-frame-pointer -momit-leaf-frame-pointer"
    program = build(any_ebs.folder, "program", FRAMELESS_LEAF, flags)
    stacks, _ = record(any_ebs, program, options=["--stacks", "fp"])
    chain = ("main", *["recurse"] * 50, "caller", "leaf")
    assert share(through(stacks, "leaf"), lambda stack: stack.has(*chain)) >= 0.97


def test_the_vdso(any_ebs):
    stacks, _ = run_case(any_ebs, "in_vdso")
    inside = [stack for stack in stacks if stack.frames[-1].module == "[vdso]"]
    assert count(inside) >= 20
    assert_whole(inside, "main", "in_vdso", "clock_gettime")


@needs_root
def test_kernel_frames_join_the_users(ebs):
    stacks, _ = run_case(ebs, "in_kernel")
    assert_whole(through(stacks, "vfs_read"), "main", "in_kernel", "read")


def test_generated_code_is_crossed_and_named(any_ebs):
    stacks, truth = run_case(any_ebs, "in_jit")
    os.unlink(truth["map"])
    assert_whole(through(stacks, "leaf"), "main", "in_jit", "generated <code>", "leaf")


def test_libraries_that_follow_one_another_at_one_address(any_ebs):
    libraries = [
        build(any_ebs.folder, f"{name}.so", LIBRARY, f"-shared -fPIC -DNAME={name} -DROOM={room}")
        for name, room in (("first", 200), ("second", 900))
    ]
    stacks, _ = run_case(any_ebs, "in_libraries", 0.1, *libraries, libraries[0])
    for name in ("first", "second"):
        assert_whole(through(stacks, name), "main", "in_libraries", "enter", name)
        assert {s.frames[s.names.index(name)].module for s in through(stacks, name)} == {
            f"{name}.so"
        }


def test_programs_that_live_a_few_milliseconds(any_ebs):
    script = f"for i in $(seq 60); do {any_ebs.workload('stacks')} plain 0.003; done"
    stacks, _ = record(any_ebs, "sh", "-c", script, options=["--sample-after", "250000"])
    assert_whole(through(stacks, "leaf"), "main", "plain", "recurse")
    in_loader = [stack for stack in stacks if stack.frames[-1].module.startswith("ld-linux")]
    # A new stack has pages that nothing has touched, and the kernel's copy ends at the first.
    assert share(in_loader, lambda stack: stack.whole) >= 0.5, in_loader


@pytest.mark.parametrize("change", ["rm program", "cp /bin/true new && mv new program"])
def test_attaching_to_a_program_whose_file_is_gone(any_ebs, change):
    shutil.copy(any_ebs.workload("stacks"), any_ebs.folder / "program")
    with any_ebs.spawn("./program", "plain", 60) as program:
        try:
            program.stdout.readline()
            shell(any_ebs.folder, change)
            any_ebs("run", "-o", "r.ebs", "--pid", program.pid, "--max-samples", 100)
        finally:
            program.kill()
    assert_whole(through(read_stacks(any_ebs), "leaf"), "main", "plain", "recurse")


@needs_root
def test_a_process_in_another_mount_namespace(ebs):
    if subprocess.run(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("cannot make a mount namespace")
    (ebs.folder / "inside").mkdir()
    shutil.copy(ebs.workload("split"), ebs.folder / "inside" / "program")
    script = (
        f"mount -t tmpfs none inside && cp {ebs.workload('stacks')} inside/program"
        " && inside/program plain 1"
    )
    stacks, _ = record(ebs, "unshare", "--mount", "sh", "-c", script)
    assert_whole(through(stacks, "leaf"), "main", "plain", "recurse")


@needs("go")
def test_go(ebs):
    (ebs.folder / "main.go").write_text(GO)
    shell(ebs.folder, f"GOCACHE={ebs.folder}/cache GOPROXY=off GOFLAGS= go build -o main main.go")
    stacks, _ = record(ebs, "./main")
    assert_whole(through(stacks, "main.leaf"), "main.worker", "main.middle", "main.leaf")


@needs("node")
def test_node(any_ebs):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining"]
    stacks, truth = record(any_ebs, "node", *flags, "-e", JAVASCRIPT)
    os.unlink(f"/tmp/perf-{truth['pid']}.map")
    inner = [stack for stack in stacks if "innerLoop" in stack.names[-1]]
    assert count(inner) >= 100
    assert share(inner, lambda stack: any("outerLoop" in name for name in stack.names)) >= 0.9
    assert share(inner, lambda stack: stack.whole) >= 0.9


def real_program(folder, name, scale=1):
    if name == "sqlite3":
        return ["sqlite3", ":memory:", QUERY.format(1000000 * scale)]
    if name == "python3":
        return ["/usr/bin/python3", "-c", SCRIPT.format(400 * scale)]
    if name == "xz":
        shell(folder, f"seq {600000 * scale} > numbers")
        return ["xz", "-T2", "--block-size=512K", "-q", "-Q", "numbers"]
    (folder / "templates.cc").write_text(TEMPLATES)
    return ["g++", "-O2", "-c", "templates.cc"]


@needs("sqlite3", "xz", "g++")
@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["sqlite3", "python3", "xz", "g++"])
def test_real_programs_have_whole_stacks(any_ebs, name):
    stacks, _ = record(any_ebs, *real_program(any_ebs.folder, name))
    info = any_ebs.info("r.ebs")
    assert info["samples"] >= 200
    assert info["complete_stacks"] >= 0.99 * info["samples"], [s for s in stacks if not s.whole]


@needs("sqlite3")
@needs_ptrace
@pytest.mark.parametrize("name", ["sqlite3", "python3"])
def test_frames_are_those_of_libdwfl(ebs, name):
    command = real_program(ebs.folder, name, scale=100)
    counts = json.loads(finish(ebs.spawn(ebs.tool("cross_unwind"), 150, *command)).stdout)
    assert counts["compared"] >= 50
    assert counts["agreed"] >= 0.98 * counts["compared"]


def open_events(pid):
    names = []
    with contextlib.suppress(PermissionError):  # it has just ended
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                names.append(os.readlink(link))
    return names.count("anon_inode:[perf_event]")


def test_threads_keep_the_events_that_they_inherited(ebs):
    """Events of their own would double the cost of a switch between them. ebs thinks of a
    smaller copy every 3,000 samples, which must not fall on the end, when one thread is left."""
    options = ("--events", "cpu-clock", "--rate", 2000)
    # A collector that falls behind rightly opens new events, so a busy machine gets more tries.
    for attempt in range(3):
        run = ebs.start("run", *options, "--", ebs.workload("split"), 1.25, 2)
        wait_until((ebs.folder / f"r00{attempt}.ebs").exists)
        at_first = most = open_events(run.pid)
        while run.poll() is None:
            most = max(most, open_events(run.pid))
            time.sleep(0.05)
        if "fell behind" not in finish(run).stderr:
            break
    assert ebs.info()["samples"] > 4000 and most == at_first > 0


def test_the_largest_copy_needs_no_second_set_of_events(ebs):
    """At this rate `auto` begins with less than the largest, and keeps that while nothing runs."""
    script = "sleep 0.3; ls -l /proc/$PPID/fd | grep -c perf_event"
    auto, dwarf = (
        ebs("run", "--events", "cpu-clock", "--rate", 10000, "--stacks", mode, "sh", "-c", script)
        for mode in ("auto", "dwarf")
    )
    assert 0 < int(dwarf.stdout) <= int(auto.stdout)
