"""Java's frames among the native ones."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import needs_root
from machine import needs_ptrace, needs_tracepoints, succeeds
from profiles import count, share, through
from runtimes import (
    PROGRAMS,
    after_a_moment,
    assert_split,
    attach,
    from_conda,
    hot_line_of,
    hottest_line,
    launch,
    notices,
)

DEBIAN = Path("/usr/lib/jvm/java-17-openjdk-amd64/bin")
NAMES = ("Split.heavy", "Split.medium", "Split.light")
WORKER = "order-processing-worker-№7"

pytestmark = [
    pytest.mark.slow,
    needs_ptrace,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64"),
    pytest.mark.skipif(not (DEBIAN / "javac").exists(), reason="needs openjdk-17-jdk-headless"),
]


@pytest.fixture(scope="module")
def classes(programs):
    path = programs / "classes"
    source = PROGRAMS / "Split.java"
    subprocess.run([DEBIAN / "javac", "-encoding", "UTF-8", "-d", path, source], check=True)
    return path


@pytest.fixture(
    params=[17, *(pytest.param(major, marks=pytest.mark.unsanitized) for major in (21, 25))]
)
def jdk(request, programs):
    return DEBIAN if request.param == 17 else from_conda(programs, f"openjdk={request.param}")


def split(jdk, classes, seconds, how="plain", *flags):
    return jdk / "java", *flags, "-cp", classes, "Split", seconds, how


def assert_whole_once_started(stacks):
    """Java 25 starts in C++ whose large buffers are unwritten, and the kernel's copy ends there."""
    java = [s for s in stacks if {f.module for f in s.frames} & {"[java]", "[jvm stubs]", "[jit]"}]
    java = [s for s in java if not any(name.startswith("Threads::create_vm") for name in s.names)]
    assert share(java, lambda stack: stack.whole) >= 0.99, [s for s in java if not s.whole]


def assert_java_split(stacks):
    inside = assert_split(stacks, NAMES, ("Split.work", "Split.plain"), "Split.spin")
    assert share(inside, lambda stack: "java.lang.Thread.run" in stack.names) >= 0.99
    assert_whole_once_started(stacks)


@pytest.mark.parametrize("record", [launch, attach])
def test_the_split_the_hot_line_and_the_threads_name(any_ebs, jdk, classes, record):
    stacks = record(any_ebs, *split(jdk, classes, 2 if record is attach else 1))
    assert_java_split(stacks)
    if record is attach or jdk == DEBIAN:
        assert share(stacks, lambda stack: stack.whole) >= 0.99
    assert hottest_line(any_ebs) == ("Split.java", hot_line_of("Split.java"))
    threads = sorted(any_ebs.json("threads", "r.ebs"), key=lambda row: -row["cpu_s"])
    assert threads[0]["name"] == WORKER
    assert {"C2 CompilerThread0", "VM Thread"} <= {row["name"] for row in threads}


@pytest.mark.parametrize(
    "flag", ["-Xint", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "-XX:+PreserveFramePointer"]
)
def test_each_kind_of_frame(ebs, jdk, classes, flag):
    assert_java_split(launch(ebs, *split(jdk, classes, 0.8, "plain", flag)))
    assert hottest_line(ebs) == ("Split.java", hot_line_of("Split.java"))


def test_jni_shows_both_halves_in_one_stack(any_ebs, jdk, classes):
    stacks = through(launch(any_ebs, *split(jdk, classes, 0.5, "library")), "deflate", 100)
    chain = ("Split.compress", "java.util.zip.Deflater.deflate")
    assert share(stacks, lambda stack: stack.whole and stack.has(*chain)) >= 0.99


def test_an_unloaded_class_does_not_lend_its_name_to_the_next(ebs, jdk, classes):
    stacks = launch(ebs, *split(jdk, classes, 2, "unload"))
    inside = through(stacks, "Split$Even.run") + through(stacks, "Split$Odd.run")
    assert share(inside, lambda s: "Split$Odd.run" in s.names) == pytest.approx(0.75, abs=0.03)


def test_javac_has_whole_stacks(ebs, jdk, folder):
    shutil.copy(PROGRAMS / "Split.java", folder)
    stacks = launch(ebs, jdk / "javac", "-encoding", "UTF-8", "Split.java")
    assert_whole_once_started(stacks)
    assert count(through(stacks, "com.sun.tools.javac.Main.main")) > 100


@needs_tracepoints
def test_stacks_at_switches(ebs, classes):
    launch(ebs, *split(DEBIAN, classes, 0.5, "naps"), options=["--switch-stacks"])
    rows = ebs.json("report", "r.ebs", "--event", "switches", "--focus", r"Thread\.sleep")
    assert next(row for row in rows if row["function"] == "Split.work")["total"] >= 50


def test_a_thread_that_was_blocked_before_has_its_methods(any_ebs, classes):
    attach(any_ebs, *split(DEBIAN, classes, 1.5), pid=after_a_moment)
    assert "Split.main" in any_ebs.shares("r.ebs", "--event", "off-cpu", "--focus", r"Thread\.join")


def test_annotate_finds_the_source_by_its_package(ebs, classes):
    launch(ebs, *split(DEBIAN, classes, 0.3))
    listing = ebs("annotate", ebs.folder / "r.ebs", "--function", "Split.mix", cwd=PROGRAMS).stdout
    assert float(re.search(r"(\d+\.\d+) .*// the hot line", listing)[1]) > 50


@needs_root
@pytest.mark.skipif(not succeeds("unshare", "-pf", "true"), reason="cannot make a PID namespace")
def test_a_jvm_in_a_container(ebs, classes):
    command = split(DEBIAN, classes, 1)
    assert_java_split(launch(ebs, "unshare", "-pf", "--mount-proc", *command))
    assert WORKER in [row["name"] for row in ebs.json("threads", "r.ebs")]


@pytest.mark.unsanitized
def test_an_unknown_version_has_native_frames_and_one_notice(ebs, programs):
    shutil.copy(PROGRAMS / "Split.java", ebs.folder)
    javac = from_conda(programs, "openjdk=11") / "javac"
    ebs("run", "-o", "r.ebs", "--", javac, "Split.java", status=None)
    (notice,) = notices(ebs, "native frames only")
    assert "Java 11" in notice and "[java]" not in ebs.shares("r.ebs", key="module")
