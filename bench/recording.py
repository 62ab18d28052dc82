"""What recording costs, beside perf record."""

import json
import math
import operator
import os
import shutil
import statistics

from measure import (
    EBS,
    NOBODY,
    BUILD,
    Command,
    at_least,
    at_most,
    cpu_ms,
    ebs_info,
    ebs_lost,
    ebs_run,
    heading,
    interleave,
    median,
    number,
    perf_count,
    perf_record,
    row,
    run,
    size,
    versus,
    wall_ms,
    workload,
)
from programs import real_programs, repeated, short_programs, sqlite

CPUS = len(os.sched_getaffinity(0))
FLAT = ("--stacks", "none")
PERF_RATE = ("-F", 1000)
PERF_STACKS = (*PERF_RATE, "--call-graph", "dwarf,32768")


def flat() -> None:
    heading("Without stacks")
    short_run, peer_run = ebs_run(*FLAT, "--", "true"), perf_record(*PERF_RATE, "true")
    turns = [(run(peer_run), run(short_run), run(short_run)) for _ in range(21)]
    peer_ms, first_ms, second_ms = (median(costs, wall_ms) for costs in zip(*turns))
    versus("start to finish on `true`, ms", first_ms, peer_ms, 4)
    versus("the same, straight after another ebs", second_ms, peer_ms, 4)

    ours, peers = interleave(3, ebs_run(*FLAT, "--", *sqlite()), perf_record(*PERF_RATE, *sqlite()))
    ours_bytes = size("bench.ebs") / ebs_info()["samples"]
    versus("bytes a sample, sqlite3", ours_bytes, size("perf.data") / perf_count("SAMPLE"), 5)
    versus("collector's CPU, sqlite3, ms", median(ours, cpu_ms), median(peers, cpu_ms), 1)

    busy = [workload("split"), 2, CPUS]
    short = run(ebs_run(*FLAT, "--rate", 20000, "--", *busy), memory=True)
    peer = run(perf_record("-F", 20000, *busy))
    versus("collector's CPU at 20 kHz on every CPU, ms", cpu_ms(short), cpu_ms(peer), 1)
    long = run(ebs_run(*FLAT, "--rate", 20000, "--", workload("split"), 20, CPUS), memory=True)
    info = ebs_info()
    at_most("lost for want of room at 20 kHz on every CPU, in 20 s", info["lost"], 0)
    run(perf_record("-F", 20000, workload("split"), 20, CPUS))
    row(
        "samples that the kernel dropped before any buffer",
        number(info["dropped_samples"]),
        number(perf_count("LOST_SAMPLES")),
    )
    at_most("memory in that run, MiB", long.peak_mib, 32)
    at_most("and over that of a run a tenth as long", long.peak_mib / short.peak_mib, 1.1)


def game_slowdowns(rounds: int, game: Command, *recordings: Command) -> list[float]:
    """By the game's own clock, which leaves the profiler's start and end out. Each run is held
    against the game alone in the same round."""
    alone, *recorded = (
        [json.loads(cost.stdout)["wall_s"] for cost in costs]
        for costs in interleave(rounds, game, *recordings, keep_output=True)
    )
    return [statistics.median(map(operator.truediv, lengths, alone)) for lengths in recorded]


def switches() -> None:
    heading("Context switches")
    game = [workload("ping_pong"), 8_000]
    quiet = ("--events", "none")
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), *game]
    for place, timed in [("one CPU", pinned), ("any CPU", game)]:
        ours, wakers, peer, sampled, sampled_peer = game_slowdowns(
            41,
            timed,
            ebs_run(*quiet, "--no-wakers", "--", *timed),
            ebs_run(*quiet, "--", *timed, output="wakers.ebs"),
            perf_record("--switch-events", "-e", "dummy", *timed),
            ebs_run(*FLAT, "--no-wakers", "--", *timed, output="sampled.ebs"),
            perf_record("--switch-events", *PERF_RATE, *timed, output="sampled.data"),
        )
        versus(f"ping-pong's slowdown on {place}, `--no-wakers`", ours, peer, 1)
        row("with wakers", number(wakers))
        versus("`--no-wakers`, and both tools sampling too", sampled, sampled_peer, 1)
        lost = sum(ebs_lost(f"{name}.ebs") for name in ("bench", "wakers", "sampled"))
        at_most("records lost", lost, 0)
    long_game = [*pinned[:-1], 700_000]
    ours, peer = game_slowdowns(
        3,
        long_game,
        ebs_run("--", *long_game),
        perf_record("--switch-events", *PERF_STACKS, *long_game, output="sampled.data"),
    )
    row("a long game on one CPU, with stacks and wakers", number(ours), number(peer))
    threads = json.loads(
        run([EBS, "threads", "--format", "json", "wakers.ebs"], keep_output=True).stdout
    )
    ours_bytes = size("wakers.ebs") / sum(thread["switches"] for thread in threads)
    versus(
        "bytes a switch, with wakers", ours_bytes, size("perf.data") / (perf_count("SWITCH") / 2), 5
    )


def stacks_of(name: str, program: Command) -> None:
    ours, peers = interleave(3, ebs_run("--", *program), perf_record(*PERF_STACKS, *program))
    run(perf_record(*PERF_STACKS, "-z", *program, output="packed.data"))
    info = ebs_info()
    ours_bytes = size("bench.ebs") / info["samples"]
    at_least(f"**{name}**: whole stacks, %", 100 * info["complete_stacks"] / info["samples"], 99)
    versus("bytes a sample", ours_bytes, size("perf.data") / perf_count("SAMPLE"), 1000)
    versus(
        "beside `perf record -z`",
        ours_bytes,
        size("packed.data") / perf_count("SAMPLE", "packed.data"),
        40,
    )
    reports, peer_reports = interleave(
        3, [EBS, "report", "bench.ebs"], ["perf", "report", "--no-inline", "--stdio"]
    )
    versus(
        "CPU to record and report, ms",
        median(ours, cpu_ms) + median(reports, cpu_ms),
        median(peers, cpu_ms) + median(peer_reports, cpu_ms),
        10,
    )
    versus("time to report, ms", median(reports, wall_ms), median(peer_reports, wall_ms), 20)
    long_run = ebs_run("--", *repeated(program, math.ceil(11_000 / median(ours, wall_ms))))
    long = run(long_run)
    at_most(
        "collector's CPU in 10 s or more, % of the program's",
        100 * long.cpu_s / long.children_cpu_s,
        2,
    )
    # Watching the memory disturbs the caches, so that has a run of its own.
    at_most("collector's memory, MiB", run(long_run, memory=True).peak_mib, 64)


def lost_by_an_ordinary_user() -> int:
    become: Command = []
    os.makedirs("user", exist_ok=True)
    if os.geteuid() == 0:
        os.chown("user", NOBODY, NOBODY)
        become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    ebs, split = shutil.copy(EBS, "user"), shutil.copy(workload("split"), "user")
    run([*become, ebs, "run", "-o", "user/bench.ebs", "--", split, 5, CPUS])
    return ebs_lost("user/bench.ebs")


def stacks() -> None:
    heading("With stacks")
    for name, program in real_programs().items():
        stacks_of(name, program)
    fast = run(ebs_run("--rate", 5000, "--", workload("split"), 5, CPUS), memory=True)
    at_most("**every CPU busy**: lost at 5 kHz", ebs_lost(), 0)
    at_most("collector's memory then, MiB", fast.peak_mib, 64)
    at_most("lost at 1 kHz by an ordinary user", lost_by_an_ordinary_user(), 0)


def slowdown_of(name: str, program: Command) -> None:
    """Many short rounds, since a machine's speed drifts less between neighbouring runs; and their
    median, since it also jumps. The 40th and 61st of 100 bound the true median 19 times in 20."""
    rounds, low, high = 100, 39, 60
    timed = ["bash", "-c", 'TIMEFORMAT=%R; { time "$@" >/dev/null; } 2>&1', "bash", *program]
    alone, *others = interleave(
        rounds,
        timed,
        ebs_run(*FLAT, "--", *timed),
        perf_record(*PERF_RATE, *timed),
        ebs_run("--", *timed),
        perf_record(*PERF_STACKS, *timed),
        keep_output=True,
    )
    intervals = []
    for costs in others:
        changes = sorted(
            100 * (float(cost.stdout) / float(base.stdout) - 1) for cost, base in zip(costs, alone)
        )
        intervals.append(
            f"{statistics.median(changes):+.1f} ({changes[low]:+.1f} to {changes[high]:+.1f})"
        )
    row(f"{name}, without stacks, %", intervals[0], intervals[1])
    row("with stacks, %", intervals[2], intervals[3])


def slowdown() -> None:
    heading("The application's slowdown")
    for name, program in short_programs(CPUS).items():
        slowdown_of(name, program)


def replay() -> None:
    heading("CPUs that one reader can serve at 1 kHz")
    program = repeated(sqlite(), 3)
    for label, options, target in [("without stacks", FLAT, 256), ("with stacks", (), 64)]:
        command = [
            BUILD / "tools/replay",
            "--claim",
            target,
            "--duration",
            "2s",
            *options,
            "--",
            *program,
        ]
        figures = json.loads(run(command, keep_output=True).stdout.splitlines()[-1])
        at_least(f"sqlite3 {label}", figures["cpus_served_at_1khz"], target)
