"""The names that samples get, however a program was built."""

import os
import subprocess

import pytest
from harness import NOBODY, needs_root
from profiles import assert_whole, build, build_stacks, count, needs, record, share, shell, through

PROGRAM = """
DISTINCT void exported(void) { BURN(0.05); }
static DISTINCT void hidden(void) { BURN(0.1); }
int main(void) { exported(); hidden(); return 0; }
"""
OVERLOADS = """
namespace shapes {
struct Box { DISTINCT void work(int) { BURN(0.05); } DISTINCT void work(double) { BURN(0.05); } };
}
int main() { shapes::Box().work(1); shapes::Box().work(1.0); }
"""
RUST_NAMES = """
DISTINCT void legacy(void) __asm__("_ZN3app6solver4step17h0123456789abcdefE");
DISTINCT void modern(void) __asm__("_RNvNtCs1234_3app6solver4jump");
void legacy(void) { BURN(0.05); }
void modern(void) { BURN(0.05); }
int main(void) { legacy(); modern(); return 0; }
"""
SPLIT_OFF = (
    "objcopy --only-keep-debug program {0} && objcopy --strip-all --add-gnu-debuglink={0} program"
)


def nm(path):
    lines = subprocess.check_output(["nm", path], text=True).splitlines()
    return {words[2]: int(words[0], 16) for words in map(str.split, lines) if len(words) == 3}


@needs("ld.lld", "mold")
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("flags", ["-pie", "-no-pie -fcf-protection -Wl,-z,now"])
def test_linkers(ebs, linker, flags):
    program = build_stacks(ebs.folder, f"-fuse-ld={linker} {flags}")
    stacks, _ = record(ebs, program, "in_plt", 0.3, options=["--rate", 5000])
    assert_whole(through(stacks, "in_plt"), "main", "in_plt")
    stubs = through(stacks, "pthread_attr_getguardsize@plt", at_least=1)
    assert_whole(stubs, "main", "in_plt", "pthread_attr_getguardsize@plt")


@pytest.mark.parametrize(
    "flags", ["-static", "-static-pie", "-g -gz -fno-asynchronous-unwind-tables -fno-unwind-tables"]
)
def test_other_homes_of_the_rules(ebs, flags):
    stacks, _ = record(ebs, build(ebs.folder, "program", PROGRAM, flags))
    assert_whole(through(stacks, "hidden"), "main", "hidden")


def test_a_function_without_a_symbol_does_not_borrow_its_neighbours(any_ebs):
    program = build(any_ebs.folder, "program", PROGRAM, "-rdynamic -fno-toplevel-reorder")
    addresses = nm(program)
    assert addresses["hidden"] > addresses["exported"]
    shell(any_ebs.folder, "strip program")
    record(any_ebs, program)
    shares = any_ebs.shares("r.ebs")
    assert shares[f"program+{addresses['hidden']:#x}"] > shares["exported"] > 10


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("place", ["program.debug", ".debug/program.debug"])
def test_a_debug_link(ebs, build_id, place):
    program = build(ebs.folder, "program", PROGRAM, f"-g -Wl,--build-id={build_id}")
    shell(ebs.folder, "mkdir .debug && " + SPLIT_OFF.format(place))
    through(record(ebs, program)[0], "hidden")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_not_used(ebs, build_id):
    flags = f"-g -Wl,--build-id={build_id}"
    program = build(ebs.folder, "program", PROGRAM, flags)
    shell(ebs.folder, SPLIT_OFF.format("program.debug"))
    other = build(ebs.folder, "other", PROGRAM.replace("hidden", "wrong"), flags)
    other.rename(ebs.folder / "program.debug")
    stacks, _ = record(ebs, program)
    assert share(stacks, lambda stack: stack.names[-1].startswith("program+0x")) > 0.7


@needs_root
@pytest.mark.parametrize("plant", ["ln -s secret program.debug", "mkfifo program.debug"])
def test_a_planted_debug_link_is_not_followed(ebs, plant):
    program = build(ebs.folder, "program", PROGRAM, "-g")
    shell(ebs.folder, SPLIT_OFF.format("program.debug") + f" && mv program.debug secret && {plant}")
    os.lchown(ebs.folder / "program.debug", NOBODY, NOBODY)
    stacks, _ = record(ebs, program)
    assert share(stacks, lambda stack: stack.names[-1].startswith("program+0x")) > 0.7
    assert "hidden" not in ebs.shares("r.ebs")


@needs("dpkg")
def test_the_c_librarys_debug_package(ebs):
    stacks, _ = record(ebs, build(ebs.folder, "program", PROGRAM))
    stack = next(stack for stack in through(stacks, "hidden") if stack.whole)
    caller = stack.frames[stack.names.index("main") - 1]
    listing = subprocess.run(["dpkg", "-s", "libc6-dbg"], capture_output=True, text=True).stdout
    if "ok installed" not in listing:
        pytest.skip("needs libc6-dbg")
    assert caller[:2] == ("__libc_start_call_main", "libc.so.6")


@needs("g++")
def test_overloads_differ(ebs):
    stacks, _ = record(ebs, build(ebs.folder, "program", OVERLOADS, compiler="g++", suffix=".cc"))
    through(stacks, "shapes::Box::work(int)")
    through(stacks, "shapes::Box::work(double)")
    rows = ebs.json("annotate", "r.ebs", "--function", "Box::work")
    assert {row["function"] for row in rows} == {
        f"shapes::Box::work({t})" for t in ("int", "double")
    }


def test_rust_names(ebs):
    stacks, _ = record(ebs, build(ebs.folder, "program", RUST_NAMES))
    through(stacks, "app::solver::step")
    through(stacks, "app::solver::jump")


def test_the_vdso_has_names(ebs):
    stacks, _ = record(ebs, ebs.workload("stacks"), "in_vdso")
    inside = [stack for stack in stacks if stack.frames[-1].module == "[vdso]"]
    assert count(inside) >= 20
    assert share(inside, lambda stack: stack.names[-1] != "[vdso]") == 1
    assert not any("getcpu" in stack.names[-1] or "getres" in stack.names[-1] for stack in inside)


def test_names_outlive_the_program(ebs):
    program = build(ebs.folder, "program", PROGRAM)
    record(ebs, program)
    before = ebs.shares("r.ebs")
    build(ebs.folder, "program", PROGRAM.replace("hidden", "renamed"))
    assert ebs.shares("r.ebs") == before and before["hidden"] > 40
