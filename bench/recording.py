"""What recording costs, beside perf record."""

import json
import math
import operator
import os
import shlex
import shutil
import statistics

from measure import (
    BUILD,
    EBS,
    NOBODY,
    Command,
    Cost,
    cpu_ms,
    ebs_info,
    ebs_lost,
    ebs_run,
    figure,
    heading,
    interleave,
    median,
    number,
    perf_count,
    perf_record,
    row,
    run,
    running,
    size,
    steady_cost,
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
    versus("start to finish on `true`, ms", first_ms, peer_ms)
    versus("the same, straight after another ebs", second_ms, peer_ms)

    ours, peers = interleave(3, ebs_run(*FLAT, "--", *sqlite()), perf_record(*PERF_RATE, *sqlite()))
    ours_bytes = size("bench.ebs") / ebs_info()["samples"]
    versus("bytes a sample, sqlite3", ours_bytes, size("perf.data") / perf_count("SAMPLE"))
    versus("collector's CPU, sqlite3, ms", median(ours, cpu_ms), median(peers, cpu_ms))

    busy = [workload("split"), 2, CPUS]
    short = run(ebs_run(*FLAT, "--rate", 20000, "--", *busy), memory=True)
    peer = run(perf_record("-F", 20000, *busy))
    versus("collector's CPU at 20 kHz on every CPU, ms", cpu_ms(short), cpu_ms(peer))
    long = run(ebs_run(*FLAT, "--rate", 20000, "--", workload("split"), 20, CPUS), memory=True)
    info = ebs_info()
    figure("lost for want of room at 20 kHz on every CPU, in 20 s", info["lost"])
    run(perf_record("-F", 20000, workload("split"), 20, CPUS))
    row(
        "samples that the kernel dropped before any buffer",
        number(info["dropped_samples"]),
        number(perf_count("LOST_SAMPLES")),
    )
    figure("memory in that run, MiB", long.peak_mib)
    figure("and over that of a run a tenth as long", long.peak_mib / short.peak_mib)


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
        versus(f"ping-pong's slowdown on {place}, `--no-wakers`", ours, peer)
        row("with wakers", number(wakers))
        versus("`--no-wakers`, and both tools sampling too", sampled, sampled_peer)
        lost = sum(ebs_lost(f"{name}.ebs") for name in ("bench", "wakers", "sampled"))
        figure("records lost", lost)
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
        "bytes a switch, with wakers", ours_bytes, size("perf.data") / (perf_count("SWITCH") / 2)
    )


def attached(program: Command, *options: object) -> Command:
    recording = shlex.join(map(str, ebs_run(*options)))
    return ["sh", "-c", f'"$@" & {recording} --pid $! >&2', "sh", *program]


def calibrated() -> None:
    """The game begins at once, after the main thread has had time to be calibrated alone, or after
    the players have waited for that long."""
    heading("Ping-pong's slowdown with a calibrated event", peer="a fixed value")
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), workload("late_game")]
    run(ebs_run("--", "true"))
    hardware = {event["name"] for event in ebs_info()["events"]} - {"cpu-clock"}
    for events in [*hardware, "page-faults", "cpu-clock,page-faults"]:
        for start, lead in [("at once", (0, 0)), ("late", (0.2, 0)), ("after a wait", (0, 0.2))]:
            game = [*pinned, *lead, 80_000]
            ours, fixed = game_slowdowns(
                5,
                game,
                ebs_run("--events", events, "--", *game),
                ebs_run("--events", events, "--calibrate", "none", "--", *game),
            )
            versus(f"`{events}`, a game that begins {start}", ours, fixed)
        game = [*pinned, 0.3, 0, 80_000]
        ours, fixed = game_slowdowns(
            5,
            game,
            attached(game, "--events", events),
            attached(game, "--events", events, "--calibrate", "none"),
        )
        versus(f"`{events}`, a game that begins after ebs has attached", ours, fixed)


def taken() -> None:
    """The program spins on the clock and sums its own interruptions, which the machine's changes
    of speed hardly move. What it loses alone in the same round is taken off."""
    heading("Time taken from a program under 24 KiB of stack")
    spin = [workload("interrupted"), 0.8, 24]
    bare = [BUILD / "tools/bare_sampler", *spin]
    alone, *sampled = (
        [json.loads(cost.stdout)["taken_pct"] for cost in costs]
        for costs in interleave(
            25, spin, ebs_run("--", *spin), perf_record(*PERF_STACKS, *spin), bare, keep_output=True
        )
    )
    ours, peer, least = (statistics.median(map(operator.sub, each, alone)) for each in sampled)
    versus("time taken, %", ours, peer)
    samples = (ebs_info()["samples"], perf_count("SAMPLE"))
    row("samples in the last round", *map(number, samples))
    row("a bare program that opens the event and reads nothing, %", number(least))
    figure("ebs's time over that", ours / least)


def stacks_of(name: str, program: Command) -> None:
    run(ebs_run("--", *program))
    run(perf_record(*PERF_STACKS, *program))
    run(perf_record(*PERF_STACKS, "-z", *program, output="packed.data"))
    info = ebs_info()
    ours_bytes = size("bench.ebs") / info["samples"]
    figure(f"**{name}**: whole stacks, %", 100 * info["complete_stacks"] / info["samples"])
    versus("bytes a sample", ours_bytes, size("perf.data") / perf_count("SAMPLE"))
    versus(
        "beside `perf record -z`",
        ours_bytes,
        size("packed.data") / perf_count("SAMPLE", "packed.data"),
    )


def record_and_report() -> None:
    heading("CPU to record and report")
    for name, program in real_programs().items():
        ours, peers = interleave(3, ebs_run("--", *program), perf_record(*PERF_STACKS, *program))
        reports, peer_reports = interleave(
            3, [EBS, "report", "bench.ebs"], ["perf", "report", "--no-inline", "--stdio"]
        )
        versus(
            f"**{name}**: CPU to record and report, ms",
            median(ours, cpu_ms) + median(reports, cpu_ms),
            median(peers, cpu_ms) + median(peer_reports, cpu_ms),
        )
        versus("time to report, ms", median(reports, wall_ms), median(peer_reports, wall_ms))


def share_pct(cost: Cost) -> float:
    return 100 * cost.cpu_s / cost.children_cpu_s


def collector() -> None:
    heading("The collector, in runs of 10 s or more")
    programs = real_programs()
    for name in ("sqlite3", "g++ -O2"):
        program = repeated(programs[name], math.ceil(10 / run(programs[name]).wall_s))
        ours = [run(ebs_run("--", *program)) for _ in range(2)]
        peer = run(perf_record(*PERF_STACKS, *program))
        versus(f"**{name}**: CPU, % of the program's", median(ours, share_pct), share_pct(peer))
        # Watching the memory disturbs the caches, so that has a run of its own.
        figure("memory, MiB", run(ebs_run("--", *program), memory=True).peak_mib)


def execs() -> None:
    heading("A shell loop of 1,000 short programs")
    loop = repeated(["/bin/true"], 1000)
    ours, peers = interleave(9, ebs_run("--", *loop), perf_record(*PERF_STACKS, *loop))
    versus("collector's CPU, ms", median(ours, cpu_ms), median(peers, cpu_ms))
    versus("the result, KiB", size("bench.ebs") / 1024, size("perf.data") / 1024)
    figure("collector's memory, MiB", run(ebs_run("--", *loop), memory=True).peak_mib)


def whole_machine() -> None:
    """Each CPU runs a program over and over, so that new processes and stacks keep coming."""
    heading("Left running on the whole machine, at 99 Hz and without switches")
    programs, seconds = real_programs(), 20
    for name in ("sqlite3", "g++ -O2"):
        ours = ebs_run("--system-wide", "--rate", 99, "--no-switches", "--duration", "none")
        peer = perf_record("-a", "-F", 99, "--call-graph", "dwarf,32768")
        with running([repeated(programs[name], 1_000_000)] * CPUS):
            (ours_s, ours_mib), (peer_s, peer_mib) = (
                steady_cost(command, 5, seconds) for command in (ours, peer)
            )
        versus(
            f"**{name}** on every CPU: CPU after the first 5 s, % of each",
            100 * ours_s / seconds / CPUS,
            100 * peer_s / seconds / CPUS,
        )
        versus("memory, MiB", ours_mib, peer_mib)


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
    figure("**every CPU busy**: lost at 5 kHz", ebs_lost())
    figure("collector's memory then, MiB", fast.peak_mib)
    figure("lost at 1 kHz by an ordinary user", lost_by_an_ordinary_user())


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
    heading("CPUs that one reader can serve at 1 kHz", peer=None)
    program = repeated(sqlite(), 3)
    for label, options, claim in [("without stacks", FLAT, 256), ("with stacks", (), 64)]:
        command = [
            BUILD / "tools/replay",
            "--claim",
            claim,
            "--duration",
            "2s",
            *options,
            "--",
            *program,
        ]
        figures = json.loads(run(command, keep_output=True).stdout.splitlines()[-1])
        figure(f"sqlite3 {label}", figures["cpus_served_at_1khz"])
