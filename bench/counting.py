"""ebs stat beside perf stat."""

from measure import EBS, cpu_ms, heading, interleave, median, versus, wall_ms


def stat() -> None:
    heading("Counting")
    ours, peers = interleave(41, [EBS, "stat", "--", "true"], ["perf", "stat", "--", "true"])
    versus("`stat -- true`, start to finish, ms", median(ours, wall_ms), median(peers, wall_ms), 1)
    versus("its own CPU time, ms", median(ours, cpu_ms), median(peers, cpu_ms), 1)
