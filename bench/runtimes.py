"""What Python's and Java's frames cost, beside --no-runtimes and py-spy."""

import os
import shutil
import statistics
from pathlib import Path

from measure import (
    NOBODY,
    SOURCE,
    Command,
    ebs_info,
    ebs_run,
    figure,
    heading,
    interleave,
    number,
    row,
    run,
    size,
)

ROUNDS = 9
PROGRAMS = SOURCE / "tests/runtimes"
PYTHON = "/usr/bin/python3"
AS_USER = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]


def taken_pct(*commands: Command) -> list[float]:
    """Each program spins on the clock and sums its own interruptions, which noise hardly moves."""
    return [
        statistics.median(float(cost.stdout.split("taken ")[1].split()[0]) for cost in costs)
        for costs in interleave(ROUNDS, *commands, keep_output=True)
    ]


def costs_of(name: str, spin: Command, work: Command, ebs: Command, spy: Command = ()) -> None:
    plain, ours, *peer = taken_pct(
        [*ebs, "--no-runtimes", "--", *spin], [*ebs, "--", *spin], *([[*spy, *spin]] if spy else [])
    )
    figure(f"**{name}**: time taken beyond `--no-runtimes`, points", ours - plain)
    if peer:
        row("in all, beside py-spy at 100 Hz, %", number(ours), number(peer[0]))
    cost = run([*ebs, "--", *work], memory=True)
    figure("collector's CPU, % of the program's", 100 * cost.cpu_s / cost.children_cpu_s)
    figure("collector's memory, MiB", cost.peak_mib)
    figure("bytes a sample", size("bench.ebs") / ebs_info()["samples"])
    for result in Path().glob("bench.ebs*"):
        result.unlink()


def runtimes() -> None:
    heading("Python and Java", peer="py-spy")
    shutil.copytree(PROGRAMS, ".", dirs_exist_ok=True, copy_function=shutil.copy)
    os.chmod(".", 0o777)
    ebs = ebs_run()
    spin, work = [PYTHON, "split.py", 1, "spin"], [PYTHON, "split.py", 10, "real"]
    # py-spy can fail to wait for its child, after all is done.
    spy = ["sh", "-c", 'py-spy record -o spy.svg -- "$@"; true', "sh"]
    if not shutil.which("py-spy"):
        spy = []
        row("beside py-spy", "skipped: py-spy is not on PATH")
    costs_of("Python, as root", spin, work, ebs, spy)
    costs_of("Python, as a user", spin, work, [*AS_USER, shutil.copy(str(ebs[0]), "."), *ebs[1:]])
    run(["javac", "-encoding", "UTF-8", "Split.java"])
    costs_of("Java", ["java", "Split", 1, "spin"], ["java", "Split", 10, "real"], ebs)
