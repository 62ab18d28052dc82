"""bench/run.py [PART...]: measures ebs, and prints the tables of docs/performance.md."""

import os
import sys
import tempfile
from collections.abc import Callable

import counting
import filters
import importing
import large
import reading
import recording
import runtimes

PARTS: dict[str, Callable[[], None]] = {
    "taken": recording.taken,
    "collector": recording.collector,
    "record-and-report": recording.record_and_report,
    "whole-machine": recording.whole_machine,
    "execs": recording.execs,
    "flat": recording.flat,
    "switches": recording.switches,
    "calibrated": recording.calibrated,
    "stacks": recording.stacks,
    "slowdown": recording.slowdown,
    "runtimes": runtimes.runtimes,
    "replay": recording.replay,
    "importing": importing.importing,
    "stat": counting.stat,
    "regions": counting.regions,
    "timelines": reading.timelines,
    "exports": reading.exports,
    "page": reading.page,
    "page-ranks": reading.page_of_ranks,
    "merging": reading.merging,
    "segments": large.segments,
    "critical-path": large.critical_path,
    "filters": filters.filters,
}


def main() -> None:
    names = sys.argv[1:] or list(PARTS)
    if not set(names) <= set(PARTS):
        sys.exit(f"the parts are: {' '.join(PARTS)}")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="ebs-bench-") as folder:
            os.chmod(folder, 0o755)
            os.chdir(folder)
            PARTS[name]()
            os.chdir("/")


if __name__ == "__main__":
    main()
