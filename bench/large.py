"""What it costs to read a result that is far larger than a reader's memory."""

import os
import re
import subprocess
import time

from measure import EBS, at_least, at_most, ebs_run, heading, interleave, median, row, run, workload
from reading import MILLION, make_result

# BENCH_MILLIONS="1 10" is quicker.
MILLIONS = [int(word) for word in os.environ.get("BENCH_MILLIONS", "10 100").split()]
MOMENTS = ("report", "report --tree bottom-up", "timeline --by cpu", "export -o out.html")
TREES = ("report --tree top-down", "report --tree bottom-up", "export -o out.html")


def tree(question: str) -> None:
    """If it is refused, the range that the refusal gives must fit."""
    command = [str(EBS), *question.split(), "large.ebs"]
    started = time.monotonic()
    tried = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    advice = re.search(r"--from \S+ --to \S+s", tried.stderr) if tried.returncode else None
    if advice:
        at_most(f"`{question}` is refused in, s", time.monotonic() - started, 3)
        command += advice[0].split()
    what = "the range that it advises" if advice else f"`{question}`"
    at_most(f"{what}, MiB", run(command, memory=True).peak_mib, 1024)


def segments() -> None:
    cpu_ns = []
    for millions in MILLIONS:
        heading(f"Reading {millions} million samples with two new stack nodes each")
        shape = ("--new-nodes", 2, "--functions", 5000, "--switches", millions * 1000)
        make_result("large.ebs", "--samples", millions * MILLION, *shape)
        for question in ("info", *(f"{each} --at {millions * 100}s" for each in MOMENTS)):
            cost = run([EBS, *question.split(), "large.ebs"], memory=True)
            at_most(f"`{question}`, in {1000 * cost.wall_s:.0f} ms: MiB", cost.peak_mib, 64)
        flat = run([EBS, "report", "large.ebs"], memory=True)
        at_most(f"`report`, in {flat.wall_s:.1f} s: MiB", flat.peak_mib, 256)
        cores = min(len(os.sched_getaffinity(0)), 10)
        at_least("cores that it kept busy", flat.cpu_s / flat.wall_s, 0.8 * cores)
        cpu_ns.append(1000 * flat.cpu_s / millions)
        row("its CPU for a sample, ns", f"{cpu_ns[-1]:.0f}")
        if millions == MILLIONS[0]:
            for question in TREES:
                tree(question)
            cost = run([EBS, "export", "-o", "out.pprof", "large.ebs"], memory=True)
            at_most(f"`export -o out.pprof`, in {cost.wall_s:.0f} s: MiB", cost.peak_mib, 1024)
    at_most("CPU for a sample, over that of the smallest", cpu_ns[-1] / cpu_ns[0], 1.25)


def critical_path() -> None:
    heading(f"The critical path through {MILLIONS[0]} million switches")
    cpu = min(os.sched_getaffinity(0))
    game = ["taskset", "-c", cpu, workload("ping_pong"), MILLIONS[0] * MILLION // 2]
    run(ebs_run("--", *game))
    question = [EBS, "report", "--event", "critical-path", "bench.ebs"]
    path, threads = (
        median(costs, lambda cost: cost.wall_s)
        for costs in interleave(3, question, [EBS, "threads", "bench.ebs"])
    )
    at_most(f"its time, {path:.1f} s, over that of `threads`", path / threads, 2)
    at_most("its memory, MiB", run(question, memory=True).peak_mib, 256)
