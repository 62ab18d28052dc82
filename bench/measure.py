"""Runs commands, measures them, and prints each figure beside its peer's."""

import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("EBS_BUILD", SOURCE / "build"))
EBS = BUILD / "ebs"
MIB = 1 << 20
NOBODY = 65534

Command = Sequence[object]


@dataclass
class Cost:
    wall_s: float
    cpu_s: float  # of the process itself, without its children
    children_cpu_s: float
    peak_mib: float  # likewise its own; 0 unless asked for
    stdout: str


def peak_mib(pid: int) -> float:
    """With the rings, which newer kernels leave out of the resident size."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    rings = re.findall(
        r"^(\w+)-(\w+) .*\[perf_event\]$", Path(f"/proc/{pid}/maps").read_text(), re.M
    )
    ring_bytes = sum(int(end, 16) - int(start, 16) for start, end in rings)
    return int(found[1]) / 1024 + ring_bytes / MIB if found else 0


def run(command: Command, memory: bool = False, keep_output: bool = False) -> Cost:
    with open("stdout" if keep_output else os.devnull, "w") as out, open("stderr", "w") as errors:
        started = time.monotonic()
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=errors,
            env={**os.environ, "DEBUGINFOD_URLS": ""},
        )
    # It is left unreaped until its own CPU clock has been read: rusage includes the children.
    peak = 0.0
    while not os.waitid(
        os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | (os.WNOHANG if memory else 0)
    ):
        peak = max(peak, peak_mib(process.pid))
        time.sleep(0.005)
    wall_s = time.monotonic() - started
    cpu_s = own_cpu_s(process.pid)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise RuntimeError(f"{command} failed: {Path('stderr').read_text()}")
    printed = Path("stdout").read_text() if keep_output else ""
    return Cost(wall_s, cpu_s, usage.ru_utime + usage.ru_stime - cpu_s, peak, printed)


def own_cpu_s(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)


@contextlib.contextmanager
def running(commands: Sequence[Command]) -> Iterator[list[int]]:
    """Gives their PIDs, and afterwards ends them and their children."""
    processes = [
        subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for command in commands
    ]
    try:
        yield [process.pid for process in processes]
        if ended := [process.args for process in processes if process.poll() is not None]:
            raise RuntimeError(f"{ended[0]!r} ended early")
    finally:
        for process in processes:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)
                process.wait()


def steady_cost(command: Command, start_s: float, seconds: float) -> tuple[float, float]:
    """Of a command that runs until stopped: its CPU time after its start, and its peak in MiB."""
    with running([command]) as (pid,):
        time.sleep(start_s)
        before_s = own_cpu_s(pid)
        time.sleep(seconds)
        return own_cpu_s(pid) - before_s, peak_mib(pid)


def interleave(rounds: int, *commands: Command, keep_output: bool = False) -> list[list[Cost]]:
    """Each command's costs. The order turns every round, so that drift favours none."""
    costs: list[list[Cost]] = [[] for _ in commands]
    for turn in range(rounds):
        for step in range(len(commands)):
            index = (turn + step) % len(commands)
            costs[index].append(run(commands[index], keep_output=keep_output))
    return costs


def median(costs: Sequence[Cost], of: Callable[[Cost], float]) -> float:
    return statistics.median(of(cost) for cost in costs)


def wall_ms(cost: Cost) -> float:
    return 1000 * cost.wall_s


def cpu_ms(cost: Cost) -> float:
    return 1000 * cost.cpu_s


def workload(name: str) -> Path:
    return BUILD / "workloads" / name


def ebs_run(*options: object, output: str = "bench.ebs") -> list[object]:
    return [EBS, "run", "-o", output, *options]


def perf_record(*options: object, output: str = "perf.data") -> list[object]:
    return ["perf", "record", "--no-bpf-event", "-B", "-N", "-o", output, *options]


def ebs_info(path: str = "bench.ebs") -> Any:
    return json.loads(run([EBS, "info", "--format", "json", path], keep_output=True).stdout)


def ebs_lost(path: str = "bench.ebs") -> int:
    """For want of room, or dropped by the kernel on the way."""
    info = ebs_info(path)
    return int(info["lost"] + info["dropped_samples"])


def perf_count(kind: str, path: str = "perf.data") -> int:
    stats = run(["perf", "report", "--stats", "-i", path], keep_output=True).stdout
    # The last count is the event's own; the first is of the file's records.
    found = re.findall(rf"\b{kind} events:\s*(\d+)", stats)
    return int(found[-1]) if found else 0


def size(path: str) -> int:
    return Path(path).stat().st_size


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


_has_peer = True


def heading(title: str, peer: str | None = "perf") -> None:
    global _has_peer
    _has_peer = peer is not None
    print(f"\n### {title}\n")
    row("measure", "ebs", peer or "")
    print("|---|---|---|" if peer else "|---|---|")


def row(measure: str, ours: str, peer: str = "") -> None:
    assert _has_peer or not peer
    print(f"| {measure} | {ours} |{f' {peer} |' if _has_peer else ''}", flush=True)


def figure(measure: str, ours: float) -> None:
    row(measure, number(ours))


def versus(measure: str, ours: float, peer: float) -> None:
    ratio = f"1/{number(peer / ours)}" if peer >= 2 * ours > 0 else f"{ours / peer:.2f}×"
    row(measure, f"{number(ours)} ({ratio})", number(peer))
