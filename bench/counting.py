"""ebs stat beside perf stat, and what marking a region costs."""

import json
import statistics

from measure import EBS, at_most, cpu_ms, ebs_lost, ebs_run, heading, interleave, median, run
from measure import versus, wall_ms, workload


def stat() -> None:
    heading("Counting")
    ours, peers = interleave(41, [EBS, "stat", "--", "true"], ["perf", "stat", "--", "true"])
    versus("`stat -- true`, start to finish, ms", median(ours, wall_ms), median(peers, wall_ms), 1)
    versus("its own CPU time, ms", median(ours, cpu_ms), median(peers, cpu_ms), 1)


def pair_ns(*command: object) -> float:
    runs = [run(command, keep_output=True).stdout for _ in range(5)]
    return float(statistics.median(json.loads(printed)["pair_ns"] for printed in runs))


def regions() -> None:
    heading("Regions")
    marked = workload("marked")
    at_most("a pair of calls with no ebs, ns", pair_ns(marked, "flood", 1e8), 10)
    at_most("a pair that ebs records, ns", pair_ns(*ebs_run("--", marked, "bursts", 1e5)), 200)
    at_most("of those, lost", ebs_lost(), 0)
    at_most("a pair in a flood, ns", pair_ns(*ebs_run("--", marked, "flood", 1e7)), 200)
