"""ebs stat beside perf stat, and what marking a region costs."""

import json
import statistics

from measure import EBS, cpu_ms, ebs_lost, ebs_run, figure, heading, interleave, median, run
from measure import versus, wall_ms, workload


def stat() -> None:
    heading("Counting")
    ours, peers = interleave(41, [EBS, "stat", "--", "true"], ["perf", "stat", "--", "true"])
    versus("`stat -- true`, start to finish, ms", median(ours, wall_ms), median(peers, wall_ms))
    versus("its own CPU time, ms", median(ours, cpu_ms), median(peers, cpu_ms))


def pair_ns(*command: object) -> float:
    runs = [run(command, keep_output=True).stdout for _ in range(5)]
    return float(statistics.median(json.loads(printed)["pair_ns"] for printed in runs))


def regions() -> None:
    heading("Regions", peer=None)
    marked = workload("marked")
    figure("a pair of calls with no ebs, ns", pair_ns(marked, "flood", 1e8))
    figure("a pair that ebs records, ns", pair_ns(*ebs_run("--", marked, "bursts", 1e5)))
    figure("of those, lost", ebs_lost())
    figure("a pair in a flood, ns", pair_ns(*ebs_run("--", marked, "flood", 1e7)))
