"""Lines, inlined functions and `ebs annotate`."""

import csv
import ctypes.util
import io
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from profiles import build, build_id, needs, record, shell

SOURCE = """\
INLINED void helper(void)
{
    SPIN(20000); /* helper's line */
}

static DISTINCT void callee(void)
{
    SPIN(20000);
}

static DISTINCT void work(void)
{
    SPIN(60000); /* hot line */
    helper(); /* inlined call */
    callee(); /* real call */
}

int main(void)
{
    while (thread_cpu_seconds() < 0.3)
        work();
    return 0;
}
"""
HOT, HELPER, CALL = (
    next(number for number, line in enumerate(SOURCE.splitlines(), 1) if mark in line)
    for mark in ("hot line", "helper's line", "real call")
)


def profile(ebs, flags="-g", compiler="gcc", then="true"):
    program = build(ebs.folder, "program", SOURCE, flags, compiler)
    shell(ebs.folder, then)
    record(ebs, program, options=["--rate", 4000])
    return program


def annotate(ebs, *options, function="work", **settings):
    return ebs("annotate", "r.ebs", "--function", function, *options, **settings)


def line_shares(ebs, *options, column="total_pct", **settings):
    rows = ebs.json("annotate", "r.ebs", "--function", "work", "--by", "line", *options, **settings)
    return {row["line"]: row[column] for row in rows}


def assert_lines(shares):
    """Loosely, since a loop's speed depends on where it lies."""
    assert shares[HOT] > 35 and shares[HELPER] > 5 and shares[CALL] > 5
    assert shares[HOT] + shares[HELPER] + shares[CALL] > 95


@needs("clang")
@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", "-g"), ("gcc", "-gdwarf-4 -gz -no-pie"), ("gcc", "-g -gsplit-dwarf"), ("clang", "-g")],
)
def test_lines_and_inlined_functions(ebs, compiler, flags):
    profile(ebs, flags, compiler)
    assert_lines(line_shares(ebs))
    own = ebs.shares("r.ebs")
    assert own["work"] > own["helper"] > 5
    assert ebs.shares("r.ebs", column="total_pct")["work"] > 90


def test_instructions_are_those_of_objdump_and_add_up(ebs):
    program = profile(ebs)
    rows = ebs.json("annotate", "r.ebs", "--function", "work")
    listing = subprocess.check_output(
        ["objdump", "--no-show-raw-insn", "--disassemble=work", program], text=True
    )
    expected = re.findall(r"^ +([0-9a-f]+):\t", listing, re.MULTILINE)
    assert [row["address"] for row in rows] == [f"0x{address}" for address in expected]

    (call,) = [row for row in rows if row["instruction"].endswith("<callee>")]
    assert call["line"] == CALL and "real call" in call["source"]
    report = {row["function"]: row for row in ebs.json("report", "r.ebs")}
    assert call["total"] - call["self"] == report["callee"]["total"]
    samples = Counter()
    for row in rows:
        samples[row["inlined"] or "work"] += row["samples"]
    assert samples == {name: report[name]["samples"] for name in ("work", "helper")}

    as_csv = list(csv.DictReader(io.StringIO(annotate(ebs, "--format", "csv").stdout)))
    assert [row["instruction"] for row in as_csv] == [row["instruction"] for row in rows]


def test_the_listing(ebs):
    profile(ebs)
    done = annotate(ebs)
    assert done.stderr == ""
    assert re.search(rf"^ +\d+ +[\d.]+ +[\d.]+ +{HOT} +SPIN.*hot line", done.stdout, re.MULTILINE)
    assert "<callee>" in done.stdout
    assert ebs("annotate", "r.ebs").stdout == done.stdout

    inlined = annotate(ebs, function="helper").stdout
    assert "helper, inlined into work" in inlined and "hot line" not in inlined
    assert "did you mean callee?" in annotate(ebs, function="calee", status=2).stderr
    assert "OLD=NEW" in annotate(ebs, "--source-map", "nowhere", status=2).stderr
    assert "does not exist" in annotate(ebs, "--symbol-path", "nowhere", status=2).stderr


def test_source_that_has_changed_or_moved(ebs):
    profile(ebs)
    source = ebs.folder / "program.c"
    (ebs.folder / "moved").mkdir()
    source.rename(ebs.folder / "moved" / "program.c")
    lost = annotate(ebs)
    assert "--source-map" in lost.stderr and "hot line" not in lost.stdout
    found = annotate(ebs, "--source-map", f"{ebs.folder}/=moved")
    assert found.stderr == "" and "hot line" in found.stdout

    source.write_text("\ufeff" + SOURCE.replace("hot line", "\033[2J"), newline="\r\n")
    changed = annotate(ebs)
    assert "program.c has changed" in changed.stderr
    assert "\\x1b[2J */\n" in changed.stdout and "\033" not in changed.stdout

    source.unlink()
    os.mkfifo(source)
    assert "cannot read the source" in annotate(ebs).stderr


@pytest.mark.parametrize("flags", ["-g", "-g -Wl,--build-id=none"])
def test_a_binary_that_has_changed_or_moved(ebs, flags):
    program = profile(ebs, flags)
    (ebs.folder / "old").mkdir()
    shutil.copy(program, ebs.folder / "old")
    build(ebs.folder, "other", SOURCE.replace("60000", "60001"), flags).rename(program)
    changed = annotate(ebs, "--format", "csv")
    assert "program has changed" in changed.stderr and "--symbol-path" in changed.stderr
    rows = list(csv.DictReader(io.StringIO(changed.stdout)))
    assert rows and not any(row["instruction"] or row["line"] for row in rows)
    assert_lines(line_shares(ebs, "--symbol-path", "old"))


@pytest.mark.parametrize("place", ["symbols/any/name", "symbols/.build-id/{:.2}/{}.debug"])
def test_a_stripped_program_gets_names_and_lines_later(ebs, place):
    program = profile(ebs, then="objcopy --only-keep-debug program debug && strip program")
    assert "work" not in ebs.shares("r.ebs")
    assert "no line information" in ebs("annotate", "r.ebs").stderr
    target = ebs.folder / place.format(build_id(program), build_id(program)[2:])
    target.parent.mkdir(parents=True)
    (ebs.folder / "debug").rename(target)
    assert ebs.shares("r.ebs", "--symbol-path", "symbols")["work"] > 35
    assert_lines(line_shares(ebs, "--symbol-path", "symbols"))


@pytest.mark.unsanitized
@pytest.mark.skipif(not ctypes.util.find_library("debuginfod"), reason="needs libdebuginfod")
def test_debuginfod_only_where_it_is_asked_for(ebs):
    program = profile(ebs, then="cp program whole && strip program")
    served = ebs.folder / "server" / "buildid" / build_id(program)
    served.mkdir(parents=True)
    (ebs.folder / "whole").rename(served / "debuginfo")
    program.rename(served / "executable")
    environment = {"DEBUGINFOD_CACHE_PATH": str(ebs.folder / "cache")}
    annotate(ebs, env=environment, status=2)
    assert not (ebs.folder / "cache").exists()

    environment["DEBUGINFOD_URLS"] = f"file://{ebs.folder}/server"
    assert_lines(line_shares(ebs, env=environment))
    assert "<callee>" in annotate(ebs, env=environment).stdout


def test_a_result_without_samples_says_so(ebs):
    ebs("run", "--events", "none", "--", "true")
    assert "--events none" in ebs("annotate", status=1).stderr
