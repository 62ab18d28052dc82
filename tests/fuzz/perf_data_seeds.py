"""perf_data_seeds.py FOLDER: writes small perf.data files with every kind of record."""

import struct
import sys
from pathlib import Path

from perf_files import (
    ANY_BRANCH,
    CALL_STACK,
    CONTEXT_KERNEL,
    CONTEXT_USER,
    KERNEL,
    ROUND,
    Event,
    compressed,
    listed,
    padded,
    perf_data,
    record,
    words,
    zstd_stream,
)

APP, TEXT = 0x400000, 0xFFFFFFFF81000000
FULL = Event(
    more=["address", "read", "chain", "branches", "weight", "source"], branch_filter=ANY_BRANCH
)
CALLS = Event("instructions", 1, more=["branches"], branch_filter=CALL_STACK)
COPYING = Event("cpu-clock", 2, more=["registers", "stack"])
RECORDS = [
    FULL.mmap("[kernel.kallsyms]_text", TEXT, offset=TEXT, pid=-1),
    FULL.other(17, struct.pack("<QIHH", TEXT + 0x8000, 64, 1, 0) + padded("bpf_prog")),
    FULL.comm("app"),
    FULL.other(10, struct.pack("<ii", 7, 7) + words(APP, 4096, 0, 1, 2, 3, 5) + padded("/app")),
    FULL.fork(100, 8),
    FULL.sample(
        200,
        TEXT,
        mode=KERNEL,
        address=words(0x1000),
        read=listed(5, FULL.id, 6, CALLS.id, width=2),
        chain=listed(CONTEXT_KERNEL, TEXT, CONTEXT_USER, APP, APP + 9),
        branches=listed(APP, TEXT, 1, width=3),
        weight=words(70),
        source=words(0x10268100142),
    ),
    ROUND,
    CALLS.sample(300, APP, pid=8, branches=listed(APP + 4, APP, 0, width=3)),
    COPYING.sample(
        350, APP, registers=words(2, 0x7000, 0x7000, APP), stack=words(16, 0x7000, APP + 5, 16)
    ),
    FULL.other(14, b"", 400, misc=1 << 13),
    FULL.other(15, struct.pack("<ii", 8, 8), 500),
    FULL.other(5, words(600, FULL.id, 0), 600),
    FULL.other(2, words(FULL.id, 3), 700),
    FULL.other(13, words(2), 800),
    FULL.other(4, struct.pack("<iiiiQ", 8, 7, 8, 7, 900), 900),
    record(69, listed(FULL.id, 0, 1, 7, width=4)),
    record(71, words(8, 0, 0, 0, 0)) + bytes(8),
]


def main() -> None:
    stream = zstd_stream(b"".join(RECORDS[:-1]))
    bodies = [RECORDS, compressed(stream), compressed(stream, 83)]
    for number, body in enumerate(bodies):
        for piped in (False, True):
            file = perf_data([FULL, CALLS, COPYING], body, {"/app": "ab" * 20}, 96, piped)
            Path(sys.argv[1], f"{number}-{piped}").write_bytes(file)


if __name__ == "__main__":
    main()
