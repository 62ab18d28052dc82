"""The result's name, the summary, and results that were cut off or lost records."""

import os
import signal
import socket
import subprocess
import time

import pytest
from harness import finish, needs_root, wait_until
from profiles import build

CLOCK = ("--events", "cpu-clock")
NO_RANK = {"SLURM_PROCID": "", "OMPI_COMM_WORLD_RANK": "", "PMI_RANK": "", "PMIX_RANK": ""}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_results_are_numbered_and_private(ebs, folder):
    for _ in range(2):
        ebs("run", "--", "true")
    assert names(folder) == ["r000.ebs", "r001.ebs"]
    assert (folder / "r000.ebs").stat().st_mode & 0o777 == 0o600


def test_runs_that_start_together_never_collide(ebs, folder):
    for run in [ebs.start("run", "--stacks", "none", "--", "true") for _ in range(6)]:
        finish(run)
    assert names(folder) == [f"r00{number}.ebs" for number in range(6)]


def test_a_file_in_the_way_is_kept(ebs, folder):
    (folder / "out.ebs").write_text("earlier")
    ebs("run", "-o", "out.ebs", "--", "true", env=NO_RANK)
    assert (folder / "out.ebs.old").read_text() == "earlier" and ebs.info("out.ebs")["complete"]


@pytest.mark.parametrize("name", ["x" * 300, "out.ebs"], ids=["too long", "old is a folder"])
def test_a_name_that_cannot_be_taken_is_refused_before_the_start(ebs, folder, name):
    (folder / "out.ebs").write_text("earlier")
    (folder / "out.ebs.old").mkdir()
    run = ebs("run", "-o", name, "--", "echo", "ran", env=NO_RANK, status=2)
    assert not run.stdout and "-o FILE" in run.stderr


@needs_root
def test_another_users_result_in_a_shared_folder_is_refused_before_the_start(user_ebs, folder):
    (folder / "shared").mkdir()
    (folder / "shared").chmod(0o1777)
    (folder / "shared/out.ebs").write_text("root's")
    run = user_ebs("run", "-o", "shared/out.ebs", "--", "echo", "ran", env=NO_RANK, status=2)
    assert not run.stdout and "another user's file" in run.stderr


@pytest.mark.parametrize(
    "pattern, environment, name",
    [
        ("%h-%j-%r%%.ebs", {"SLURM_PROCID": "3", "SLURM_JOB_ID": "77"}, "{host}-77-3%.ebs"),
        ("out.ebs", {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}, "out.0.ebs"),
        ("out.ebs", {"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, "out.ebs"),
    ],
)
def test_a_rank_has_a_name_of_its_own(ebs, folder, pattern, environment, name):
    ebs("run", "-o", pattern, "--", "true", env={**NO_RANK, **environment})
    assert names(folder) == [name.format(host=socket.gethostname())]


@pytest.mark.parametrize("place", ["missing/out.ebs", ".", "%x.ebs"])
def test_a_wrong_place_is_refused_before_anything_starts(ebs, folder, place):
    ebs("run", "-o", place, "--", "touch", "ran", status=2)
    assert names(folder) == []


def test_the_summary_has_hotspots_losses_and_the_next_command(ebs):
    summary = ebs(
        "run", *CLOCK, "-o", "my run.ebs", "--", ebs.workload("split"), 0.3, env=NO_RANK
    ).stderr
    assert summary.index("heavy") < summary.index("light") < summary.index("stacks are whole")
    assert ("no records lost" in summary) == (ebs.info()["events"][0]["lost"] == 0)
    assert summary.endswith("next: ebs report 'my run.ebs'\n")


def test_after_kill_9_the_result_opens_and_lacks_at_most_two_seconds(ebs):
    run = ebs.start("run", *CLOCK, "--", ebs.workload("obey"), stdin=subprocess.PIPE)
    print("burn 0.2", file=run.stdin, flush=True)
    run.stdout.readline()
    time.sleep(2)
    run.kill()
    print("burn 0", file=run.stdin, flush=True)
    assert run.stdout.readline(), "the application must outlive ebs"
    finish(run, -signal.SIGKILL)
    info = ebs.info()
    assert not info["complete"] and info["stop_reason"] == "error"
    assert info["events"][0]["estimated"] == pytest.approx(0.2e9, rel=0.25)
    assert "incomplete" in ebs("report").stderr


def test_when_writing_fails_the_application_goes_on_and_the_result_opens(ebs):
    script = f"{ebs.workload('split')} 2 >/dev/null; echo unharmed"
    options = (*CLOCK, "--stacks", "none", "--no-switches", "--rate", 4000)
    run = ebs(
        "run", *options, "--", "sh", "-c", script, prefix=("prlimit", "--fsize=4000"), status=125
    )
    assert run.stdout == "unharmed\n" and "cannot write the result" in run.stderr
    assert not ebs.info()["complete"]


def test_every_sample_is_kept_or_counted_as_lost(ebs, folder):
    command = ("sh", "-c", f"read x; {ebs.workload('paced_faults')} 0.2 50000; read x; true")
    run = ebs.start(
        "run", "--events", "page-faults:period=1", "--", *command, stdin=subprocess.PIPE
    )
    wait_until(lambda: (folder / "r000.ebs").exists())
    os.kill(run.pid, signal.SIGSTOP)
    print(file=run.stdin, flush=True)
    run.stdout.readline()
    os.kill(run.pid, signal.SIGCONT)
    summary = finish(run).stderr
    info = ebs.info()
    assert info["lost_samples"] > 5000 and info["gaps"] and "samples were lost" in summary
    assert info["samples"] + info["lost_samples"] == pytest.approx(
        info["events"][0]["counted"], abs=20
    )


# NFS has no files without a name, and tells of a full quota only when a file is closed.
LIKE_NFS = """
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
int openat(int folder, const char *name, int flags, ...)
{
    errno = EOPNOTSUPP;
    return (flags & O_TMPFILE) == O_TMPFILE ? -1 : syscall(SYS_openat, folder, name, flags, 0600);
}
int close(int fd)
{
    int written = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && lseek(fd, 0, SEEK_CUR) > 0;
    int status = syscall(SYS_close, fd);
    return written && getenv("OVER_QUOTA") ? errno = EDQUOT, -1 : status;
}
"""


def test_a_folder_on_nfs(ebs, folder):
    library = build(folder, "nfs.so", LIKE_NFS, "-shared -fPIC -U_FORTIFY_SOURCE")
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    nfs = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}
    (folder / "nfs").mkdir()
    for _ in range(2):
        ebs("run", "-o", "nfs/a.ebs", "--", "true", env=nfs)
    ebs("run", "-o", "nfs/b.ebs", "--", "no-such-program", env=nfs, status=127)
    ebs("export", "nfs/a.ebs", "-o", "nfs/a.pprof", env=nfs)
    modes = {path.name: path.stat().st_mode & 0o777 for path in (folder / "nfs").iterdir()}
    assert modes == {"a.ebs": 0o600, "a.ebs.old": 0o600, "a.pprof": 0o600}
    assert ebs.info("nfs/a.ebs")["complete"]
    full = ebs("run", "--", "true", env={**nfs, "OVER_QUOTA": "1"}, status=125)
    assert "quota exceeded" in full.stderr
