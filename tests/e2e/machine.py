"""What this machine allows, found without ebs, so that a fault in ebs cannot hide as a skip."""

import platform
import re
import resource
import subprocess
from pathlib import Path

import pytest
from harness import IS_ROOT

KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
PMUS = {path.name for path in Path("/sys/bus/event_source/devices").iterdir()}
# A hybrid CPU has cpu_core and cpu_atom instead, or several Arm PMUs.
HAS_ONE_PMU = len([name for name in PMUS if name == "cpu" or name.startswith("armv")]) == 1


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def read_tracefs(name):
    """None if it cannot be read. An unmounted tracefs is mounted where nobody else sees it."""
    path = f"/sys/kernel/tracing/{name}"
    script = f"mount -t tracefs none /sys/kernel/tracing && cat {path}"
    for command in (("cat", path), ("unshare", "-m", "sh", "-c", script)):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 0:
            return done.stdout
    return None


def has_tracepoints():
    return IS_ROOT and read_tracefs("events/sched/sched_waking/id") is not None


def has_bpf():
    return (
        IS_ROOT and KERNEL >= (5, 8) and Path("/proc/sys/kernel/unprivileged_bpf_disabled").exists()
    )


def may_ptrace_children():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return not scope.exists() or int(scope.read_text()) < (3 if IS_ROOT else 2)


def may_lock(size):
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    return IS_ROOT or limit == resource.RLIM_INFINITY or limit >= size


needs_tracepoints = pytest.mark.skipif(not has_tracepoints(), reason="needs root, and tracefs")
needs_ptrace = pytest.mark.skipif(not may_ptrace_children(), reason="ptrace is not allowed")
needs_large_rings = pytest.mark.skipif(not may_lock(2**28), reason="needs more locked memory")
needs_bpf = pytest.mark.skipif(not has_bpf(), reason="needs root, and BPF")
needs_uprobes = pytest.mark.skipif(
    not IS_ROOT or read_tracefs("uprobe_events") is None, reason="needs root, and uprobes"
)
