"""Python's frames among the native ones."""

import re
import shutil
from collections import Counter

import pytest
from harness import finish, needs_root
from machine import needs_bpf, needs_ptrace, needs_tracepoints, succeeds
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

pytestmark = needs_ptrace

DEBIAN = "/usr/bin/python3"
GAP = "[unread Python frames]"
NAMES = ("heavy", "Worker.medium", "légère")
from_outside = [pytest.mark.slow, pytest.mark.unsanitized]
VERSIONS = [
    "debian",
    *(pytest.param(f"3.{minor}", marks=from_outside) for minor in range(10, 16)),
]


@pytest.fixture(params=VERSIONS)
def python(request, programs):
    if request.param == "debian":
        return DEBIAN
    return from_conda(programs, f"python={request.param}") / "python"


@pytest.fixture(autouse=True)
def script(folder):
    shutil.copy(PROGRAMS / "split.py", folder)


def assert_python_split(ebs, stacks, python, *callers):
    # Code objects have had qualified names since 3.11.
    names = [name.split(".")[-1] if "3-10" in str(python) else name for name in NAMES]
    assert_split(stacks, names, (*callers, "plain"), "add_up")
    file, line = hottest_line(ebs)
    assert (file, line) == (str(ebs.folder / "split.py"), hot_line_of("split.py"))
    return share(stacks, lambda s: GAP in s.names or "_PyEval_EvalFrameDefault" in s.names)


def test_a_launched_program_has_its_split_and_its_hot_line(any_ebs, python):
    stacks = launch(any_ebs, python, "split.py", 1)
    assert assert_python_split(any_ebs, stacks, python, "<module>") <= 0.05
    assert through(stacks, "add_up")[0].names[0] == "_start"


def test_so_has_one_that_is_attached_to(any_ebs, python):
    stacks = attach(any_ebs, python, "split.py", 2)
    unread = assert_python_split(any_ebs, stacks, python, "<module>")
    assert unread <= (0.01 if any_ebs.privileged else 0.05)


@pytest.mark.parametrize(
    "how, callers",
    [("threads", ()), ("forks", ("forks",)), ("generator", ()), ("tasks", ())],
)
def test_threads_workers_generators_and_coroutines(ebs, python, how, callers):
    stacks = launch(ebs, python, "split.py", 0.8, how)
    assert_python_split(ebs, stacks, python, *callers)
    outer = {"threads": "run", "forks": "<module>", "generator": "steps", "tasks": "outer"}[how]
    inside = through(stacks, "plain")
    assert share(inside, lambda s: any(name.endswith(outer) for name in s.names)) >= 0.99


@pytest.mark.parametrize("how", ["threads", "forks"])
def test_threads_and_workers_without_privilege(user_ebs, how):
    assert_python_split(user_ebs, launch(user_ebs, DEBIAN, "split.py", 0.8, how), DEBIAN)


def test_a_library_is_under_the_function_that_calls_it_and_no_other(any_ebs, python):
    stacks = launch(any_ebs, python, "split.py", 1, "library")
    deflating = through(stacks, "deflate", 200)
    assert share(deflating, lambda stack: "add_up" in stack.names) == 0
    # A reading that is late and finds the call over is left out; a busy machine has many.
    read = [stack for stack in deflating if "library" in stack.names]
    assert count(read) >= 100
    assert share(read, lambda stack: stack.has("library", "compress") or GAP in stack.names) >= 0.99


@needs_bpf
def test_with_privilege_frames_are_read_at_the_sample(ebs):
    stacks = attach(ebs, DEBIAN, "split.py", 1.5, "library")
    late = re.search(r"(\d+) read a moment late", "".join(notices(ebs, "Python")))
    assert int(late[1] if late else 0) < 0.2 * count(stacks)
    assert share(through(stacks, "deflate"), lambda s: s.has("library", "compress")) >= 0.97


def test_without_privilege_the_result_says_that_they_were_late(user_ebs):
    stacks = launch(user_ebs, DEBIAN, "split.py", 0.3)
    (notice,) = notices(user_ebs, "Python")
    assert int(re.search(r"(\d+) read a moment late", notice)[1]) > count(stacks) / 2


@needs_tracepoints
def test_waits_name_the_python_function(ebs):
    launch(ebs, DEBIAN, "split.py", 0.5, "naps", options=["--switch-stacks"])
    first = ebs.json("waits", "r.ebs")[0]
    assert (first["function"], first["kind"]) == ("nap", "sleep") and first["count"] >= 48


def test_so_they_do_for_a_thread_that_was_asleep_before(any_ebs):
    attach(any_ebs, DEBIAN, "split.py", 1.5, "asleep", pid=after_a_moment)
    assert any_ebs.json("waits", "r.ebs")[0]["function"] == "asleep"


def test_a_freed_function_does_not_lend_its_name_to_the_next(any_ebs):
    stacks = launch(any_ebs, DEBIAN, "split.py", 1.2, "reuse")
    inside = through(stacks, "even") + through(stacks, "odd")
    assert share(inside, lambda stack: "odd" in stack.names) == pytest.approx(0.75, abs=0.06)


def test_frames_past_the_limit_are_marked_as_unread(any_ebs):
    stacks = through(launch(any_ebs, DEBIAN, "split.py", 0.3, "deep"), "add_up")
    assert share(stacks, lambda stack: stack.has(GAP, "deep", "deep")) == 1
    assert "some frames" in notices(any_ebs, "Python")[0]


def test_the_interpreters_frames_are_there_only_when_asked_for(ebs):
    def has_loop(*options):
        stacks = launch(ebs, DEBIAN, "split.py", 0.3, options=options)
        (ebs.folder / "r.ebs").unlink()
        busy = [stack for stack in stacks if "add_up" in stack.names]
        return count(busy) > 0, share(busy or stacks, lambda s: "Py_RunMain" in s.names) > 0.5

    assert has_loop() == (True, False)
    assert has_loop("--interpreter-frames") == (True, True)
    assert has_loop("--no-runtimes") == (False, True)


def test_annotate_shows_the_source(ebs):
    launch(ebs, DEBIAN, "split.py", 0.3)
    listing = ebs("annotate", "r.ebs", "--function", "add_up")
    assert float(re.search(r"(\d+\.\d+) .*# the hot line", listing.stdout)[1]) > 50
    assert "instruction" not in listing.stdout + listing.stderr


@needs_root
def test_a_program_cannot_make_root_list_a_private_file(ebs, user_ebs, folder):
    (folder / "private").write_text("secret\n" * 30)
    (folder / "private").chmod(0o600)
    launch(user_ebs, DEBIAN, "-c", "exec(compile(open('split.py').read(), 'private', 'exec'))", 0.2)
    listing = ebs("annotate", "r.ebs", "--function", "add_up")
    assert "add_up in private" in listing.stdout and "secret" not in listing.stdout


@needs_root
@pytest.mark.skipif(not succeeds("unshare", "-pf", "true"), reason="cannot make a PID namespace")
def test_a_program_in_a_container(ebs):
    stacks = launch(ebs, "unshare", "-pf", DEBIAN, "split.py", 0.8, "threads")
    assert_python_split(ebs, stacks, DEBIAN)


@needs_bpf
@pytest.mark.skipif(not succeeds("unshare", "-pf", "true"), reason="cannot make a PID namespace")
def test_ebs_in_a_container_still_reads_at_the_sample(ebs):
    command = ("run", "-o", "r.ebs", "--events", "cpu-clock", "--", DEBIAN, "split.py", 1.5)
    ebs(*command, prefix=["unshare", "-pf", "--mount-proc"])
    late = re.search(r"(\d+) read a moment late", "".join(notices(ebs, "Python")))
    assert int(late[1] if late else 0) < 300 and ebs.shares("r.ebs")["add_up"] > 60


def test_a_process_that_may_not_be_read_has_native_frames_and_a_notice(user_ebs):
    forbid = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); exec(open('split.py').read())"
    stacks = launch(user_ebs, DEBIAN, "-c", forbid, 0.3)
    assert share(stacks, lambda stack: "add_up" in stack.names) == 0
    assert share(stacks, lambda stack: "_PyEval_EvalFrameDefault" in stack.names) > 0.5
    (notice,) = notices(user_ebs, "Python process")
    assert "may not read its memory" in notice


@pytest.mark.slow
@pytest.mark.unsanitized
class TestOtherBuilds:
    @pytest.mark.parametrize("version", ["3.12", "3.15"])
    def test_x_perf_gives_whole_stacks(self, ebs, programs, version):
        python = from_conda(programs, f"python={version}") / "python"
        stacks = launch(ebs, python, "-X", "perf", "split.py", 0.8)
        assert_python_split(ebs, stacks, python, "<module>")

    def test_an_interpreter_in_a_library(self, any_ebs, folder):
        main = "int Py_BytesMain(int, char **); int main(int n, char **v) { Py_BytesMain(n, v); }"
        (folder / "embed.c").write_text(main)
        finish(any_ebs.spawn("gcc", "embed.c", "-o", "embed", "-l:libpython3.11.so.1.0"))
        assert_python_split(any_ebs, launch(any_ebs, "./embed", folder / "split.py", 0.8), DEBIAN)

    @pytest.mark.parametrize(
        "package, what",
        [("python=3.9", "another version"), ("python-freethreading", "free-threaded")],
    )
    def test_an_unknown_one_has_native_frames_and_one_notice(self, ebs, programs, package, what):
        stacks = launch(ebs, from_conda(programs, package) / "python", "split.py", 0.3)
        assert share(stacks, lambda stack: "add_up" in stack.names) == 0
        assert share(stacks, lambda stack: stack.whole) > 0.9
        (notice,) = notices(ebs, "native frames only")
        assert what in notice

    @needs_root
    @pytest.mark.alone
    def test_the_top_ten_of_a_real_program_are_those_of_py_spy(self, ebs, programs, folder):
        """Both watch one run. py-spy stops it, but does not change where its CPU time goes."""
        spy = from_conda(programs, "py-spy") / "py-spy"
        spies = []

        def also_spy(process):
            options = ["--format", "raw", "--nolineno", "--nonblocking", "--rate", 500]
            spies.append(ebs.spawn(spy, "record", *options, "-o", "spy.txt", "-p", process.pid))
            return process.pid

        stacks = attach(ebs, DEBIAN, "split.py", 6, "real", pid=also_spy)
        finish(spies[0], status=None)
        theirs, ours = Counter(), Counter()
        for line in (folder / "spy.txt").read_text().splitlines():
            calls, _, samples = line.rpartition(" ")
            theirs[calls.split(";")[-1].split(" ")[0]] += int(samples)
        for stack in stacks:
            own = [frame.function for frame in stack.frames if frame.module.endswith((".py", ">"))]
            ours[own[-1].split(".")[-1] if own else ""] += stack.samples
        assert theirs.total() > 1000 and ours[""] < 0.01 * ours.total()
        for name, samples in theirs.most_common(10):
            due = samples / theirs.total()
            assert ours[name] / ours.total() == pytest.approx(due, abs=0.04), (ours, theirs)
