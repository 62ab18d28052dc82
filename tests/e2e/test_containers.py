"""A container's binaries keep their names, lines and inlined functions after it has gone."""

import re
import shutil
import signal
import subprocess

import pytest
from cgroups import Run
from harness import finish
from machine import succeeds
from profiles import build, build_id, shell

SOURCE = """\
INLINED void helper(void)
{
    SPIN(30000); /* helper's line */
}

static DISTINCT void work(void)
{
    SPIN(70000); /* hot line */
    helper();
}

int main(int argc, char **argv)
{
    if (argc > 1 && (puts(argv[1]) < 0 || fflush(stdout) || getchar() == 'q'))
        return 0;
    while (thread_cpu_seconds() < 0.25)
        work();
    return 0;
}
"""
HOT, HELPER = (
    next(number for number, line in enumerate(SOURCE.splitlines(), 1) if mark in line)
    for mark in ("hot line", "helper's line")
)
CLOCK = ("--events", "cpu-clock", "--rate", 4000)
# The files exist only in the container's own mounts.
BOOT = "mount -t tmpfs none root && cp -a image/. root && exec chroot root /app/{} ready"
needs_namespaces = pytest.mark.skipif(
    not succeeds("unshare", "-mpf", "true"), reason="needs root, and leave to make namespaces"
)


def make_image(ebs, debug_information):
    program = build(ebs.folder, "program", SOURCE, "-g -Wl,--build-id", "gcc")
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))
    shell(ebs.folder, f"mkdir -p image/app root && cp -L --parents {' '.join(libraries)} image")
    identity = build_id(program)
    by_id = f"image/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    shell(
        ebs.folder,
        {
            "within": "true",
            "by build ID": f"objcopy --only-keep-debug program d && install -D d {by_id} && "
            "rm d && strip program",
            "by link": "objcopy --only-keep-debug program image/app/d && strip program && "
            "objcopy --add-gnu-debuglink=image/app/d program",
        }[debug_information],
    )
    shell(ebs.folder, "cp program image/app/second && mv program image/app/program")


def start(ebs, cgroup, *command):
    container = ebs.spawn(*cgroup.prefix(), *command, stdin=subprocess.PIPE)
    assert container.stdout.readline() == "ready\n"
    return container


def assert_names_and_lines(ebs):
    shutil.rmtree(ebs.folder / "image")
    shares = ebs.shares("--module", "program")
    assert shares["work"] == pytest.approx(70, abs=10)
    assert shares["helper"] == pytest.approx(30, abs=10)
    lines = {
        (row["function"], row["line_number"]): row["self_pct"]
        for row in ebs.json("report", "--by", "line", "--module", "program")
        if (row["source"] or "").endswith("program.c")
    }
    assert lines["work", HOT] == pytest.approx(70, abs=10)
    assert lines["helper", HELPER] == pytest.approx(30, abs=10)
    assert "since the recording" not in ebs("report", "--by", "line").stderr
    assert ebs.shares(column="total_pct")["main"] > 70
    assert "hot line" in ebs("annotate", "--function", "work").stdout
    assert "helper's line" in ebs("annotate", "--function", "helper").stdout


@needs_namespaces
@pytest.mark.parametrize("debug_information", ["within", "by build ID", "by link"])
def test_a_container_that_starts_and_ends_during_the_run(ebs, cgroup, debug_information):
    make_image(ebs, debug_information)
    with Run(ebs, "run", *CLOCK, "--cgroup", cgroup.path) as run:
        container = start(ebs, cgroup, "unshare", "-mpf", "sh", "-c", BOOT.format("program"))
        run.order("ping")
        run.order("ping")
        finish(container)
    assert_names_and_lines(ebs)


@pytest.mark.parametrize("debug_information", ["within", "by link"])
def test_a_chroot_that_is_removed_after_the_run(ebs, cgroup, debug_information):
    make_image(ebs, debug_information)
    container = start(ebs, cgroup, "chroot", "image", "/app/program", "ready")
    with Run(ebs, "run", *CLOCK, "--cgroup", cgroup.path):
        finish(container)
    assert_names_and_lines(ebs)


def test_a_process_that_is_gone_before_ebs_hears_of_it(ebs, cgroup):
    make_image(ebs, "by build ID")
    first = start(ebs, cgroup, "chroot", "image", "/app/second", "ready")
    with Run(ebs, "run", "--events", "cpu-clock", "--stacks", "fp", "--cgroup", cgroup.path) as run:
        run.process.send_signal(signal.SIGSTOP)
        finish(ebs.spawn(*cgroup.prefix(), "chroot", "image", "/app/program"))
        run.process.send_signal(signal.SIGCONT)
    first.stdin.write("q")
    finish(first)
    shutil.rmtree(ebs.folder / "image")
    assert ebs.shares()["helper"] > 10
