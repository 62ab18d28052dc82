"""Makes perf.data files record by record, and asks perf about files."""

import os
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path
from typing import Iterable, Iterator, Optional, Sequence

import pytest

RECORDINGS = Path(os.environ.get("EBS_RECORDINGS") or "/nonexistent")
needs_recordings = pytest.mark.skipif(
    not RECORDINGS.is_dir(), reason="needs recordings: set EBS_RECORDINGS"
)

MAGIC = b"PERFILE2"
HEADER_SIZE = 104
KERNEL, USER, GUEST_KERNEL = 1, 2, 4
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512

# The bits of sample_type, in the order in which a sample holds the fields.
FIELDS = {
    "identifier": 16,
    "ip": 0,
    "tid": 1,
    "time": 2,
    "address": 3,
    "cpu": 7,
    "period": 8,
    "read": 4,
    "chain": 5,
    "branches": 11,
    "registers": 12,
    "stack": 13,
    "weight": 14,
    "source": 15,
}
USUAL_FIELDS = ("identifier", "ip", "tid", "time", "cpu", "period")
SAMPLE_ID_ALL, GROUP_WITH_IDS = 1 << 18, 12
REGISTERS = 0b111 << 6  # on x86: bp, sp and ip
ANY_BRANCH, CALL_STACK = 1 << 3, 1 << 11


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text: str) -> bytes:
    data = os.fsencode(text) + b"\0"
    return data + bytes(-len(data) % 8)


def counted(text: str) -> bytes:
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


class Event:
    """An event with one ID, and the records that it writes."""

    def __init__(
        self,
        name: str = "cycles",
        config: int = 0,
        kind: int = 0,
        more: Sequence[str] = (),
        branch_filter: int = 0,
    ) -> None:
        self.name, self.id = name, 100 + config
        self.fields = (*USUAL_FIELDS, *more)
        sample_type = sum(1 << FIELDS[field] for field in self.fields)
        self.attr = struct.pack("<II", kind, 0) + words(
            config,
            1000,
            sample_type,
            GROUP_WITH_IDS,
            SAMPLE_ID_ALL,
            0,
            0,
            0,
            branch_filter,
            REGISTERS,
        )

    def sized(self, size: int) -> bytes:
        return (self.attr[:4] + struct.pack("<I", size) + self.attr[8:]).ljust(size, b"\0")[:size]

    def sample(
        self,
        time: int,
        ip: int,
        period: int = 1000,
        pid: int = 7,
        cpu: int = 0,
        mode: int = USER,
        **more: bytes,
    ) -> bytes:
        values = {
            "identifier": words(self.id),
            "ip": words(ip),
            "tid": struct.pack("<ii", pid, pid),
            "time": words(time),
            "cpu": words(cpu),
            "period": words(period),
            **more,
        }
        return record(9, b"".join(values[field] for field in FIELDS if field in self.fields), mode)

    def other(self, kind: int, body: bytes, time: int = 0, pid: int = 7, misc: int = 0) -> bytes:
        return record(kind, body + struct.pack("<iiQQQ", pid, pid, time, 0, self.id), misc)

    def comm(self, name: str, time: int = 0, pid: int = 7) -> bytes:
        return self.other(3, struct.pack("<ii", pid, pid) + padded(name), time, pid)

    def fork(self, time: int, pid: int, parent: int = 7) -> bytes:
        return self.other(7, struct.pack("<iiiiQ", pid, parent, pid, parent, time), time, parent)

    def mmap(
        self,
        path: str,
        start: int,
        size: int = 0x1000,
        offset: int = 0,
        time: int = 0,
        pid: int = 7,
    ) -> bytes:
        """A `pid` of -1 makes it the kernel's."""
        body = struct.pack("<iiQQQ", pid, pid, start, size, offset) + padded(path)
        return self.other(1, body, time, pid, KERNEL if pid == -1 else USER)


def listed(*values: int, width: int = 1) -> bytes:
    """A call chain, a group's values or branch records: the count of entries, then the words."""
    return words(len(values) // width, *values)


def zstd_stream(data: bytes) -> bytes:
    """An unfinished frame of blocks that are stored as they are."""
    blocks = (data[at : at + 1000] for at in range(0, len(data), 1000))
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(
        (len(block) << 3).to_bytes(3, "little") + block for block in blocks
    )


def compressed(stream: bytes, kind: int = 81, step: int = 333) -> list[bytes]:
    pieces = [stream[at : at + step] for at in range(0, len(stream), step)]
    if kind == 83:
        pieces = [words(len(piece)) + piece + bytes(-len(piece) % 8) for piece in pieces]
    return [record(kind, piece) for piece in pieces]


def perf_data(
    events: Sequence[Event],
    records: Iterable[bytes],
    build_ids: Optional[dict[str, str]] = None,
    attr_size: int = 128,
    piped: bool = False,
    architecture: str = os.uname().machine,
) -> bytes:
    id_records = [
        record(
            67,
            struct.pack("<i20sB3x", -1, bytes.fromhex(text), len(text) // 2) + padded(path),
            1 << 15 | USER,
        )
        for path, text in (build_ids or {}).items()
    ]
    names = struct.pack("<II", len(events), attr_size) + b"".join(
        event.sized(attr_size) + struct.pack("<I", 1) + counted(event.name) + words(event.id)
        for event in events
    )
    features = {3: counted("elsewhere"), 4: counted("6.1.0"), 6: counted(architecture), 12: names}
    data = b"".join(records)
    if piped:
        return b"".join(
            [MAGIC, words(16)]
            + [record(64, event.sized(attr_size) + words(event.id)) for event in events]
            + [record(80, words(bit) + body) for bit, body in features.items()]
            + [data, *id_records]
        )
    features = {2: b"".join(id_records), **features}
    ids = words(*(event.id for event in events))
    attrs = b"".join(
        event.sized(attr_size) + words(HEADER_SIZE + 8 * i, 8) for i, event in enumerate(events)
    )
    start = HEADER_SIZE + len(ids) + len(attrs)
    header = MAGIC + words(
        *(HEADER_SIZE, attr_size + 16, HEADER_SIZE + len(ids), len(attrs), start, len(data), 0, 0),
        *(sum(1 << bit for bit in features), 0, 0, 0),
    )
    at, table = start + len(data) + 16 * len(features), b""
    for body in features.values():
        table += words(at, len(body))
        at += len(body)
    return b"".join([header, ids, attrs, data, table, *features.values()])


def data_section(file: bytes) -> tuple[int, int]:
    start, size = struct.unpack_from("<QQ", file, 40)
    return start, start + size


def records_in(file: bytes) -> Iterator[bytes]:
    at, end = data_section(file)
    while at < end:
        (size,) = struct.unpack_from("<H", file, at + 6)
        yield file[at : at + size]
        at += size


def for_older_perf(file: bytes) -> bytes:
    """The same recording with 128-byte attributes and the first kind of compressed record."""
    header_size, entry_size, attrs_at, attrs_size = struct.unpack_from("<4Q", file, 8)
    if header_size != HEADER_SIZE or entry_size <= 128 + 16:
        return file
    attrs = b""
    for at in range(attrs_at, attrs_at + attrs_size, entry_size):
        entry = file[at : at + entry_size]
        attrs += entry[:4] + struct.pack("<I", 128) + entry[8:128] + entry[-16:]
    data = b"".join(
        record(81, each[16 : 16 + struct.unpack_from("<Q", each, 8)[0]]) if each[0] == 83 else each
        for each in records_in(file)
    )
    end, features = data_section(file)[1], int.from_bytes(file[72:HEADER_SIZE], "little")
    table = file[end : end + 16 * features.bit_count()]
    sections = words(128 + 16, len(file), len(attrs), len(file) + len(attrs), len(data))
    return file[:16] + sections + file[56:] + attrs + data + table


def perf(folder: Path, *arguments: object) -> str:
    """Runs perf with a build-ID cache of its own, in `folder`."""
    return subprocess.run(
        ["perf", *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "HOME": str(folder), "DEBUGINFOD_URLS": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        check=True,
    ).stdout


def module_of(dso: str) -> str:
    """What ebs calls one of perf's modules."""
    if dso in ("[kernel.kallsyms]", "[kernel.vmlinux]"):
        return "[kernel]"
    return "[jit]" if dso.startswith("[JIT]") else dso


def perf_sums(
    folder: Path, file: object
) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
    """Samples and summed periods by event and module, from `perf report`."""
    report = perf(
        folder,
        *f"report -f -i {file} --stdio --no-children --no-group --no-branch-stack".split(),
        *"--itrace= -g none --sort dso -F sample,period,dso".split(),
    )
    samples: Counter[tuple[str, str]] = Counter()
    periods: Counter[tuple[str, str]] = Counter()
    event = ""
    for line in report.splitlines():
        if heading := re.match(r"# Samples: .* of events? '(.*)'", line):
            event = heading[1]
        elif row := re.match(r" *(\d+) +(\d+) +(.*\S)", line):
            samples[event, module_of(row[3])] += int(row[1])
            periods[event, module_of(row[3])] += int(row[2])
    return samples, periods
