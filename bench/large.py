"""What it costs to read a result that is far larger than a reader's memory."""

import os
import re
import subprocess
import time

from measure import EBS, ebs_run, figure, heading, interleave, median, row, run, workload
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
        figure(f"`{question}` is refused in, s", time.monotonic() - started)
        command += advice[0].split()
    what = "the range that it advises" if advice else f"`{question}`"
    figure(f"{what}, MiB", run(command, memory=True).peak_mib)


def segments() -> None:
    cpu_ns = []
    for millions in MILLIONS:
        heading(f"Reading {millions} million samples with two new stack nodes each", peer=None)
        shape = ("--new-nodes", 2, "--functions", 5000, "--switches", millions * 1000)
        make_result("large.ebs", "--samples", millions * MILLION, *shape)
        for question in ("info", *(f"{each} --at {millions * 100}s" for each in MOMENTS)):
            cost = run([EBS, *question.split(), "large.ebs"], memory=True)
            figure(f"`{question}`, in {1000 * cost.wall_s:.0f} ms: MiB", cost.peak_mib)
        flat = run([EBS, "report", "large.ebs"], memory=True)
        figure(f"`report`, in {flat.wall_s:.1f} s: MiB", flat.peak_mib)
        figure("cores that it kept busy", flat.cpu_s / flat.wall_s)
        cpu_ns.append(1000 * flat.cpu_s / millions)
        row("its CPU for a sample, ns", f"{cpu_ns[-1]:.0f}")
        if millions == MILLIONS[0]:
            for question in TREES:
                tree(question)
            cost = run([EBS, "export", "-o", "out.pprof", "large.ebs"], memory=True)
            figure(f"`export -o out.pprof`, in {cost.wall_s:.0f} s: MiB", cost.peak_mib)
    figure("CPU for a sample, over that of the smallest", cpu_ns[-1] / cpu_ns[0])


def critical_path() -> None:
    heading(f"The critical path through {MILLIONS[0]} million switches", peer=None)
    cpu = min(os.sched_getaffinity(0))
    game = ["taskset", "-c", cpu, workload("ping_pong"), MILLIONS[0] * MILLION // 2]
    run(ebs_run("--", *game))
    question = [EBS, "report", "--event", "critical-path", "bench.ebs"]
    path, threads = (
        median(costs, lambda cost: cost.wall_s)
        for costs in interleave(3, question, [EBS, "threads", "bench.ebs"])
    )
    figure(f"its time, {path:.1f} s, over that of `threads`", path / threads)
    figure("its memory, MiB", run(question, memory=True).peak_mib)
