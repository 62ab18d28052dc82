"""What reading perf's own files costs, beside perf."""

import json
import os
from pathlib import Path

from measure import EBS, heading, interleave, median, run, size, versus, wall_ms
from programs import real_programs

ENTRY_POINTS = ("__libc_start_main", "_start")


def perfs_whole_stacks() -> int:
    script = run(["perf", "script", "--no-inline", "-F", "ip,sym"], keep_output=True).stdout
    return sum(any(name in stack for name in ENTRY_POINTS) for stack in script.split("\n\n"))


def importing() -> None:
    heading("Reading `perf record --call-graph dwarf,32768`")
    os.environ["PERF_BUILDID_DIR"] = str(Path("build-ids").absolute())
    programs = real_programs()
    for name in ("sqlite3", "g++ -O2"):
        options = ("--no-bpf-event", "-F", 1000, "--call-graph", "dwarf,32768", "-o", "perf.data")
        run(["perf", "record", *options, *programs[name]])
        ours, peers = interleave(
            3, [EBS, "report", "perf.data"], ["perf", "report", "--no-inline", "--stdio"]
        )
        versus(f"**{name}**: time to report, ms", median(ours, wall_ms), median(peers, wall_ms))
        run([EBS, "import", "-o", "bench.ebs"])
        info = json.loads(run([EBS, "info", "--format", "json"], keep_output=True).stdout)
        versus("whole stacks", info["complete_stacks"], perfs_whole_stacks())
        versus("the imported result, KiB", size("bench.ebs") / 1024, size("perf.data") / 1024)
    del os.environ["PERF_BUILDID_DIR"]
