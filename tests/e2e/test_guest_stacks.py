"""Unwinding on arm64, with and without signed return addresses. The results are read here."""

import base64
import tempfile
from pathlib import Path

import guest
import pytest
from profiles import WORKLOADS, assert_whole, count, needs, read_stacks, share, shell, through

COMPILER = "aarch64-linux-gnu-gcc"
BUILDS = {"plain": "", "signed": "-mbranch-protection=standard"}
CHAINS = {
    "plain": ("main", "plain", *["recurse"] * 5, "leaf"),
    "in_signal": ("handler", "leaf"),
    "in_thread": ("thread_main", "plain", "recurse"),
    "in_jit": ("main", "in_jit", "generated <code>", "leaf"),
    "expression": ("main", "expression", "by_expression", "leaf"),
    "frame_pointer": ("main", "frame_pointer", "by_frame_pointer", "leaf"),
    "plain_code": ("main", "plain_code", "by_code", "leaf"),
}
STUB = "pthread_attr_getguardsize@plt"
OTHER_CASES = ["in_vdso", "in_plt", "in_kernel", "unwritten_buffer", "no_rules"]

pytestmark = [pytest.mark.guest, pytest.mark.unsanitized, needs(COMPILER)]


@pytest.fixture(scope="module")
def binaries():
    with tempfile.TemporaryDirectory(prefix="ebs-arm64-") as name:
        for build, flags in BUILDS.items():
            source = WORKLOADS / "stacks.c"
            shell(name, f"{COMPILER} -D_GNU_SOURCE -O2 -g -pthread {flags} {source} -o {build}")
        yield Path(name)


@pytest.fixture(scope="module")
def results(binaries):
    commands = {
        (build, case): f"ebs run --events cpu-clock --no-switches -o r.ebs -- ./{build} {case} 0.4"
        " >/dev/null; base64 r.ebs"
        for build in BUILDS
        for case in [*CHAINS, *OTHER_CASES]
    }
    commands["features"] = "grep Features /proc/cpuinfo"
    return guest.boot(commands, "--cpu", "max", *(f"--add={binaries / name}" for name in BUILDS))


@pytest.fixture(params=BUILDS)
def stacks_of(request, ebs, results):
    def read(case):
        outcome = results[request.param, case]
        assert outcome.status == 0, outcome.stderr
        (ebs.folder / "r.ebs").write_bytes(base64.b64decode(outcome.stdout))
        return read_stacks(ebs)

    return read


def sampled(stacks):
    assert count(stacks) > 0, "no sample fell there"
    return stacks


def test_the_guest_signs_addresses(results):
    assert "paca" in results["features"].stdout.split()


@pytest.mark.parametrize("case", CHAINS)
def test_whole_stacks(stacks_of, case):
    stacks = through(stacks_of(case), "leaf", at_least=1)
    stacks = sampled([stack for stack in stacks if "print_callers" not in stack.names])
    assert_whole(stacks, *CHAINS[case])
    if case == "in_signal":
        assert_whole(stacks, "main", "in_signal")


def test_the_vdso(stacks_of):
    stacks = through(stacks_of("in_vdso"), "in_vdso", at_least=1)
    inside = sampled([stack for stack in stacks if stack.frames[-1].module == "[vdso]"])
    assert_whole(inside, "main", "in_vdso", "clock_gettime")


def test_stubs_are_unwound(stacks_of):
    stacks = sampled([stack for stack in stacks_of("in_plt") if stack.names[-1] == STUB])
    assert_whole(stacks, "main", "in_plt", STUB)


def test_stubs_are_named(ebs, stacks_of, binaries):
    stacks_of("in_plt")
    assert (
        STUB in ebs("annotate", "r.ebs", "--function", "in_plt", "--symbol-path", binaries).stdout
    )


def test_kernel_frames(stacks_of):
    assert_whole(
        through(stacks_of("in_kernel"), "vfs_read", at_least=1), "main", "in_kernel", "read"
    )


def test_the_kernels_chain(stacks_of):
    stacks = through(stacks_of("unwritten_buffer"), "leaf", at_least=1)
    assert share(stacks, lambda stack: stack.has("main", "unwritten_buffer", "leaf")) >= 0.97


def test_no_call_is_made_up(stacks_of):
    for stack in through(stacks_of("no_rules"), "by_nothing", at_least=1):
        assert stack.names[0] == "by_nothing" or stack.has("framed", "by_nothing")


def test_annotate_reads_another_processors_code(ebs, stacks_of, binaries):
    stacks_of("plain")
    rows = ebs.json("annotate", "r.ebs", "--function", "recurse", "--symbol-path", binaries)
    (call,) = [row for row in rows if (row["instruction"] or "").endswith("<leaf>")]
    assert call["instruction"].startswith("bl ") and call["source"].strip() == "leaf();"
    assert call["total_pct"] > 95
