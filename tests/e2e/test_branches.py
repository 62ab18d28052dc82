"""Branch records: from real processors, and from files whose every record is known."""

import os
import re
import subprocess
from collections import Counter

import pytest
from perf_files import ANY_BRANCH, RECORDINGS, Event, listed, needs_recordings, perf_data
from profiles import build_id, needs, shell

MISPREDICTED, PREDICTED = 1, 2
needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")

# It goes round 4 times, and skips `rare` in all but the last.
LOOP = """
    .globl _start
    .type _start, @function
_start: mov $4, %ecx
top:    cmp $1, %ecx
skip:   jne again
rare:   nop
again:  dec %ecx
back:   jnz top
leave:  jmp _start
    .size _start, . - _start
"""


def stand_in(ebs, recording, program, flags):
    """A program that has the recorded one's functions at their addresses, and no code."""
    symbols = [line.split() for line in (RECORDINGS / f"{recording}.symbols").open()]
    first = int(symbols[0][0], 16)
    source = "".join(
        f'.org {int(start, 16) - first}\n.type "{name}", %function\n.size "{name}", 0x{size}\n'
        f'"{name}":\n'
        for start, size, _, name in symbols
    )
    (ebs.folder / "a.s").write_text(f"{source}.skip 0x{symbols[-1][1]}\n")
    (ebs.folder / "bin").mkdir()
    layout = f"-Wl,-Ttext={first:#x},-z,noseparate-code,-z,max-page-size=4096,-e0"
    shell(ebs.folder, f"gcc -nostdlib -static {layout} {flags} a.s -o bin/{program}")
    return {name for *_, name in symbols}


@needs("gcc")
@needs_recordings
@pytest.mark.parametrize(
    "recording, program", [("intel-lbr-gzip", "test.binary"), ("intel-lbr-cycles", "program")]
)
def test_counts_by_function_equal_perfs(ebs, recording, program):
    file = RECORDINGS / f"{recording}.data"
    said = ebs("import", file, "-o", "r.ebs").stderr
    identity = re.search(r"propeller\S* \(build ID (\w+)", said)
    names = stand_in(
        ebs, recording, program, f"-Wl,--build-id={'0x' + identity[1] if identity else 'none'}"
    )
    ours, theirs = Counter(), Counter()
    for row in ebs.json("report", file, "--by", "branch,function", "--symbol-path", "bin"):
        ends = [name if name in names else "?" for name in (row["source"], row["target"])]
        ours[(*ends, "records")] += row["count"]
        ours[(*ends, "mispredicted")] += row["mispredictions"] or 0
    for line in (RECORDINGS / f"{recording}.branches").read_text().splitlines()[1:]:
        records, mispredicted, *ends = line.split()
        ends = [name if name in names else "?" for name in ends]
        theirs[(*ends, "records")] += int(records)
        theirs[(*ends, "mispredicted")] += int(mispredicted)
    assert ours == theirs and len(theirs) >= 12


@needs("perf")
@needs_recordings
@pytest.mark.parametrize(
    "name", ["intel-lbr-cycles", "intel-lbr-lost", "amd-lbr", "arm64-etm-branches"]
)
def test_records_mispredictions_and_cycles_equal_perfs(ebs, name):
    file = RECORDINGS / f"{name}.data"
    script = subprocess.check_output(
        ["perf", "script", "-f", "-i", file, "-F", "brstack"], text=True
    )
    entries = [word.split("/") for word in script.split() if not word.startswith("0x0/0x0/")]
    rows = ebs.json("report", file, "--by", "branch")
    assert sum(row["count"] for row in rows) == len(entries) > 0
    assert sum(row["mispredictions"] or 0 for row in rows) == sum(e[2] == "M" for e in entries)
    assert sum(row["cycles"] or 0 for row in rows) == sum(int(e[5]) for e in entries)


@pytest.fixture
def loop(ebs):
    """Ten samples that each hold one whole turn of LOOP. Returns its labels' addresses."""
    (ebs.folder / "loop.s").write_text(LOOP)
    shell(ebs.folder, "gcc -g -nostdlib -static -Wl,--build-id loop.s -o loop")
    program = ebs.folder / "loop"
    symbols = subprocess.check_output(["nm", program], text=True).splitlines()
    at = {line.split()[2]: int(line.split()[0], 16) for line in symbols}
    restart = (at["leave"], at["_start"], PREDICTED | 9 << 4)
    skips = [(at["skip"], at["again"], flag | 2 << 4) for flag in (MISPREDICTED, 2, 2)]
    back = (at["back"], at["top"], PREDICTED | 1 << 4)
    turn = [restart, *(branch for skip in skips for branch in (skip, back)), restart]
    newest_first = listed(*(word for branch in reversed(turn) for word in branch), 0, 0, 0, width=3)
    event = Event(more=["branches"], branch_filter=ANY_BRANCH)
    records = [event.mmap(str(program), 0x400000, 0x10000, pid=pid) for pid in (7, 8)] + [
        event.sample(1000 + i, at["top"], pid=7 + (i >= 7), branches=newest_first)
        for i in range(10)
    ]
    (ebs.folder / "perf.data").write_bytes(
        perf_data([event], records, {str(program): build_id(program)})
    )
    return at


@needs("gcc")
@needs_x86
def test_report_gives_each_branch(ebs, loop):
    def place(label):
        return f"_start+{loop[label] - loop['_start']:#x}"

    rows = ebs.json("report", "--by", "branch")
    assert [
        (r["source"], r["target"], r["count"], r["mispredictions"], r["cycles"]) for r in rows
    ] == [
        (place("skip"), place("again"), 30, 10, 60),
        (place("back"), place("top"), 30, 0, 30),
        (place("leave"), place("_start"), 20, 0, 180),
    ]
    assert rows[0]["branch"] == f"{place('skip')} -> {place('again')}"
    assert (rows[0]["source_line"], rows[0]["target_line"], rows[0]["mean_cycles"]) == (6, 8, 2)
    table = ebs("report", "--by", "branch", "--limit", "1").stdout
    assert re.search(r"37\.5% +30 +10 +33\.3% +2\.0 +loop", table) and place("back") not in table
    assert "80 records of taken branches in 10 samples" in table


@needs("gcc")
@needs_x86
def test_other_keys_and_filters_go_with_branch(ebs, loop):
    rows = ebs.json("report", "--by", "process,branch,function")
    assert [(row["pid"], row["branch"], row["count"]) for row in rows] == [
        (7, "_start -> _start", 56),
        (8, "_start -> _start", 24),
    ]
    (row,) = ebs.json("report", "--by", "branch,module", "--pid", "8")
    assert (row["branch"], row["count"]) == ("loop -> loop", 24)
    assert ebs.json("report", "--by", "branch,line")[0]["branch"] == "loop.s:6 -> loop.s:8"
    assert ebs.json("report", "--by", "branch", "--ignore", "_start") == []
    assert "flat list" in ebs("report", "--by", "branch", "--tree", "top-down", status=2).stderr


@needs("gcc")
@needs_x86
def test_annotate_tells_how_often_each_branch_is_taken(ebs, loop):
    rows = {int(row["address"], 16): row for row in ebs.json("annotate")}
    figures = {
        label: tuple(
            rows[loop[label]][column] for column in ("taken", "mispredictions", "taken_pct")
        )
        for label in ("skip", "rare", "back", "leave")
    }
    assert figures == {
        "skip": (30, 10, 75),
        "rare": (0, 0, None),
        "back": (30, 0, 75),
        "leave": (20, 0, 100),
    }
    assert re.search(r"30 +75\.0 +10 .*jne", ebs("annotate").stdout)
    by_line = {row["line"]: row["taken"] for row in ebs.json("annotate", "--by", "line")}
    assert by_line[6] == 30


def test_a_result_without_branches_says_how_to_record_them(ebs):
    result = ebs.make_result("r.ebs")
    assert "--branches" in ebs("report", result, "--by", "branch", status=1).stderr


def test_without_the_hardware_the_option_is_an_error_that_says_so(ebs):
    done = ebs("run", "--branches", "--events", "cpu-clock", "--", "true", status=2)
    assert re.search("--branches.*(only a hardware event|no hardware PMU)", done.stderr)
