"""What reading costs, on large results."""

import json
import os

from measure import (
    BUILD,
    EBS,
    SOURCE,
    ebs_run,
    figure,
    heading,
    number,
    perf_count,
    perf_record,
    row,
    run,
    versus,
    wall_ms,
    workload,
)

MILLION = 1_000_000
LARGE_SHAPE = "--threads 32 --cpus 8 --functions 5000 --stacks 50000 --switch-stacks".split()
LARGE_QUERIES = (
    "report --by rank --tree top-down",
    "report --by rank --tree bottom-up",
    "report --by thread,function --format csv",
    "timeline --by thread,cpu --format csv",
    "export --format pprof -o out.pprof",
)


def make_result(path: str, *options: object) -> None:
    run([BUILD / "tools/make_result", "-o", path, *options])


def timelines() -> None:
    heading("Reading 10 million switches")
    game = ["taskset", "-c", min(os.sched_getaffinity(0)), workload("ping_pong"), 5 * MILLION]
    run(ebs_run("--events", "none", "--no-wakers", "--", *game))
    run(perf_record("--switch-events", "-e", "dummy", *game))
    row("switches recorded by perf", "", number(perf_count("SWITCH") / 2))
    peer = run(["perf", "script", "--show-switch-events"])
    os.remove("perf.data")
    for command in (["threads"], ["timeline", "--by", "thread"], ["timeline", "--by", "cpu"]):
        ours = run([EBS, *command, "bench.ebs"], memory=True)
        versus(f"`{' '.join(command)}`, ms", wall_ms(ours), wall_ms(peer))
        figure("its memory, MiB", ours.peak_mib)
    moment = run([EBS, "timeline", "--at", "5s", "--interval", "100ms", "bench.ebs"])
    row("`timeline --at`, 100 ms wide, ms", number(wall_ms(moment)))


def exports() -> None:
    heading("Exports: 1 million samples and 1 million switches", peer=None)
    make_result("large.ebs", *LARGE_SHAPE, "--samples", MILLION, "--switches", MILLION)
    make_result("quarter.ebs", *LARGE_SHAPE, "--samples", MILLION // 4, "--switches", MILLION // 4)
    for kind in ("sqlite", "pprof", "folded", "perfetto", "html"):
        quarter = run([EBS, "export", "--format", kind, "-o", f"out.{kind}", "quarter.ebs"])
        whole = run(
            [EBS, "export", "--format", kind, "-o", f"out.{kind}", "large.ebs"], memory=True
        )
        figure(f"`{kind}`: memory, MiB", whole.peak_mib)
        row("time, s (and for a quarter of the size)", f"{whole.wall_s:.2f} ({quarter.wall_s:.2f})")


def time_page(name: str, *results: str) -> None:
    cost = run([EBS, "view", "--no-open", "-o", "page.html", *results], memory=True)
    times = json.loads(
        run(["node", SOURCE / "bench/page.js", "page.html"], keep_output=True).stdout
    )
    figure(f"{name}: the page's size, MB", times["page_bytes"] / MILLION)
    row("`ebs view` takes, s and MiB", f"{cost.wall_s:.1f}, {cost.peak_mib:.0f}")
    figure("it opens, ms", times["open_ms"]["median"])
    figure("CPU time of its main thread until then, ms", times["open_cpu_ms"]["median"])
    figure("a zoom or pan redraws (95th percentile), ms", times["redraw_ms"]["p95"])
    figure("CPU time of that, ms", times["redraw_cpu_ms"]["p95"])
    figure("a new selection is summed, ms", times["select_ms"]["median"])


def page() -> None:
    heading("The page in Chromium, with no graphics card", peer=None)
    make_result("large.ebs", *LARGE_SHAPE, "--samples", MILLION, "--switches", MILLION)
    time_page("1 million samples and 1 million switches", "large.ebs")


def page_of_ranks() -> None:
    heading("The page of a large job in Chromium, with no graphics card", peer=None)
    os.mkdir("ranks")
    make_result("ranks", "--ranks", 1000)
    time_page("1,000 ranks of 10,000 samples and switches each", "ranks")


def merging() -> None:
    heading("Merging results of 10,000 samples each", peer=None)
    for count in (250, 1000):
        os.mkdir(f"ranks{count}")
        make_result(f"ranks{count}", "--ranks", count)
        cost = run([EBS, "report", "--imbalance", f"ranks{count}"], memory=True)
        row(
            f"`report --imbalance` on {count:,}: time and CPU, s",
            f"{cost.wall_s:.2f}, {cost.cpu_s:.2f}",
        )
    figure("its memory, MiB", cost.peak_mib)
    for query in LARGE_QUERIES:
        cost = run([EBS, *query.split(), "ranks1000"], memory=True)
        figure(f"`{query}` on 1,000, in {cost.wall_s:.1f} s: MiB", cost.peak_mib)
