"""`export --format perf` and `perf-script`, read by the programs that they are for."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from browser import Browser
from harness import SOURCE, Ebs, finish, needs_root
from perf_files import ANY_BRANCH, RECORDINGS, Event, listed, needs_recordings, perf_data
from profiles import WORKLOADS, needs, read_stacks
from scripted import CLOCK, FAULTS, Script

BOLT = Path("/usr/lib/llvm-19/bin")
PERFPARSER = next(Path("/usr/lib").glob("*/libexec/hotspot-perfparser"), "hotspot-perfparser")
SPLIT = ["heavy", "medium", "light"]

pytestmark = needs("perf")


def run(ebs, *command):
    home = {"HOME": str(ebs.folder), "PATH": f"{ebs.programs}:{BOLT}:{os.environ['PATH']}"}
    return finish(ebs.spawn(*command, env=home))


def perf(ebs, command, *options, data="perf.data"):
    done = run(ebs, "perf", command, "-f", "-i", data, *options)
    return [line for line in done.stdout.splitlines() if not line.startswith("#")]


def perf_weights(ebs, *options, data="perf.data"):
    fields = ["--stdio", "--no-children", "-g", "none", "-F", "period,sym", "-t", ";"]
    rows = [line.split(";") for line in perf(ebs, "report", *fields, *options, data=data) if line]
    return {symbol.strip()[len("[.] ") :]: int(period) for period, symbol in rows}


def perf_stacks(ebs):
    """Each sample's functions, from the outermost."""
    text = "\n".join(perf(ebs, "script", "--no-inline", "-F", "period,ip,sym"))
    samples = [sample.strip().splitlines()[1:] for sample in text.strip().split("\n\n")]
    return [tuple(line.split(None, 1)[1] for line in reversed(sample)) for sample in samples]


def weights(ebs, *options):
    rows = ebs.json("report", "r.ebs", "--no-inline", *options)
    return {row["function"]: row["self"] for row in rows if row["self"]}


def among(names, figures):
    return {name: figures[name] for name in names}


@pytest.fixture(scope="module")
def split(programs, tmp_path_factory):
    """Two processes of one program, at different addresses, and two threads in one of them."""
    ebs = Ebs(programs, tmp_path_factory.mktemp("split"))
    twice = f"{ebs.workload('split')} 0.2 2; {ebs.workload('split')} 0.2"
    ebs("run", "-o", "r.ebs", "--events", "cpu-clock", "--", "sh", "-c", twice)
    ebs("export", "r.ebs", "-o", "perf.data")
    return ebs


def test_perf_report_gives_the_same_weights(split):
    theirs, ours = perf_weights(split), weights(split)
    assert among(SPLIT, theirs) == among(SPLIT, ours)
    assert sum(theirs.values()) == sum(ours.values())
    assert theirs["heavy"] > theirs["medium"] > theirs["light"]


def test_perf_has_each_threads_samples_and_name(split):
    theirs = Counter(tuple(line.split()) for line in perf(split, "script", "-G", "-F", "comm,tid"))
    rows = split.json("report", "r.ebs", "--by", "thread")
    assert theirs == {(row["name"], str(row["tid"])): row["samples"] for row in rows}


def test_perf_finds_the_same_call_tree(ebs):
    events = ["--events", "page-faults", "--sample-after", "1", "--calibrate", "none"]
    ebs("run", "-o", "r.ebs", *events, "--", ebs.workload("call_tree"), 5, 20000)
    ebs("export", "r.ebs", "-o", "perf.data")
    below = [stack for stack in perf_stacks(ebs) if "everything" in stack]
    tree = Counter(stack[stack.index("main") :] for stack in below)
    assert tree["main", "everything", "left_side", "shared"] == 30
    assert tree[("main", "everything") + ("descend",) * 5] == 5
    ours = Counter()
    for stack in read_stacks(ebs):
        if "everything" in stack.names:
            ours[tuple(stack.names[stack.names.index("main") :])] += stack.samples
    assert tree == ours


@needs_root
def test_perf_names_kernel_frames_below_their_user_callers(ebs):
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64", "count=500000"]
    ebs("run", "-o", "r.ebs", "--events", "cpu-clock", "--", *copy)
    ebs("export", "r.ebs", "-o", "perf.data")
    reading = [stack for stack in perf_stacks(ebs) if "vfs_read" in stack]
    assert len(reading) == sum(s.samples for s in read_stacks(ebs) if "vfs_read" in s.names) > 0
    assert any("__libc_start_main" in name for stack in reading for name in stack)


def test_filters_and_a_pipe(split):
    options = "--focus medium --hide medium"
    run(split, "sh", "-c", f"ebs export r.ebs --format perf {options} | cat >piped.data")
    assert perf_weights(split, data="piped.data")["work"] == weights(split)["medium"]


def test_a_result_of_format_1_keeps_its_weights_and_modules(ebs):
    shutil.copy(SOURCE / "tests/formats/v1.ebs", ebs.folder / "r.ebs")
    ebs("export", "r.ebs", "-o", "perf.data")
    theirs = Counter()
    for line in perf(ebs, "script", "-G", "-F", "event,period,ip,dso"):
        period, event, _, module = line.split()
        name = Path(module[1:-1]).name.replace(".kallsyms", "")
        theirs[event[:-1], name] += int(period)
    rows = ebs.json("report", "r.ebs", "--by", "module")
    assert theirs == {(row["event"], row["module"]): row["self"] for row in rows if row["self"]}


def test_ranks_with_the_same_tids_stay_apart(ebs):
    for rank in (0, 1):
        script = Script([CLOCK, FAULTS], rank=rank, host=f"node{rank}")
        script.sample("main", 3 + rank).sample("main", 5, event=1).write(ebs, f"job/{rank}.ebs")
    ebs("export", "job", "-o", "perf.data")
    lines = perf(ebs, "script", "-G", "-F", "tid,event")
    assert sorted(Counter(lines).values()) == [3, 4, 5, 5]


@pytest.mark.parametrize("kind", ["perf", "perf-script"])
def test_what_has_no_samples_is_refused(split, kind):
    refused = split("export", "r.ebs", "--format", kind, "--event", "off-cpu", "-o", "x", status=2)
    assert "--format pprof" in refused.stderr and not (split.folder / "x").exists()


@pytest.mark.slow
@needs(str(PERFPARSER))
def test_hotspot_reads_every_sample(split):
    done = run(split, PERFPARSER, "--input", "perf.data", "--print-stats")
    assert f"samples: {split.info('r.ebs')['samples']}\n" in done.stdout


@pytest.mark.slow
@pytest.mark.unsanitized
@needs("clang", "create_gcov", str(BOLT / "perf2bolt"))
def test_the_manuals_feedback_directed_builds_run(ebs):
    (ebs.folder / "app.c").write_text(f'#include "{WORKLOADS / "split.c"}"\n')
    manual = (SOURCE / "docs/exports.md").read_text()
    example = re.search(r"## Feedback.*?```sh\n(.*?)```", manual, re.S)[1]
    run(ebs, "sh", "-ec", example.replace("--rate 4000", "--rate 20000"))

    convert = ["--binary=app", "--profile=perf.data", "--gcov=app.afdo", "--use_lbr=false"]
    run(ebs, "create_gcov", *convert, "-gcov_version=2")
    profile = run(ebs, "dump_gcov", "-gcov_version=2", "app.afdo").stdout
    totals = {name: int(n) for name, n in re.findall(r"^(\w+) total:(\d+)", profile, re.M)}
    assert totals["heavy"] > totals["light"] > 0
    samples = Counter()
    for name, count in re.findall(
        r"^1 (\w+)\S* \w+ (\d+)$", (ebs.folder / "app.fdata").read_text(), re.M
    ):
        samples[name] += int(count)
    ours = ebs.shares("app.ebs", "--no-inline", column="samples")
    assert among(SPLIT, samples) == among(SPLIT, ours)
    for built in ("./app.autofdo", "./app.bolt"):
        assert json.loads(run(ebs, built, 0.01).stdout)["heavy"] == 50


SAVE_FROM_SPEEDSCOPE = """new Promise(done => {
    URL.createObjectURL = blob => (done(blob.text()), "data:,");
    [...document.querySelectorAll("div")].findLast(e => e.textContent.endsWith("Export")).click();
})"""


def in_speedscope(path):
    """What speedscope's page makes of a file: by each profile's name, its stacks' seconds."""
    browser = Browser()
    try:
        browser.open(
            SOURCE / "node_modules/speedscope/dist/release/index.html", allowed="requested file:"
        )
        browser("setInputFiles", "#file", str(path), allowed="requested file:")
        browser("waitForFunction", "document.title != 'speedscope'")
        saved = json.loads(browser("evaluate", SAVE_FROM_SPEEDSCOPE))
    finally:
        browser.close()
    names = [frame["name"] for frame in saved["shared"]["frames"]]
    profiles = {}
    for profile in saved["profiles"]:
        stack, times, since = [], Counter(), 0
        for event in profile["events"]:
            if event["at"] > since:
                times[tuple(stack)] += event["at"] - since
            since = event["at"]
            stack = stack + [names[event["frame"]]] if event["type"] == "O" else stack[:-1]
        profiles[profile["name"]] = times
    return profiles


@pytest.mark.slow
@pytest.mark.unsanitized
def test_speedscope_reads_every_stack_whatever_the_names(ebs):
    stacks = [
        ["main", "f(int) const", "/opt/my libs/a.so!operator()(char (*)[3])"],
        ["main", "(anonymous namespace)::g\n", "libz.so!0x2f40"],
    ]
    script = Script(threads=["#worker 12", "x"])
    for ms in range(30):
        script.sample(stacks[ms % 3 == 1], ms=1 + ms, thread=0).sample("main", ms=1 + ms, thread=1)
    ebs("export", script.write(ebs), "-o", "run.perf")
    (worker, times), (other, _) = in_speedscope(ebs.folder / "run.perf").items()
    assert worker.startswith("_worker_12 pid: ") and other.startswith("x  pid: ")
    assert list(times) == [
        ("main", "f(int) const", "operator()(char (*)[3])"),
        ("main", "::(anonymous namespace)::g\\x0a", "libz.so+0x2f40"),
    ]
    assert list(times.values()) == pytest.approx([0.020, 0.010], abs=0.0011)


def test_the_text_has_the_lines_that_perf_script_prints(split):
    def heads(lines):
        return [line.split() for line in lines if line and not line.startswith("\t")]

    ours = split("export", "r.ebs", "--format", "perf-script").stdout.splitlines()
    theirs = perf(split, "script", "-G", "-F", "comm,pid,tid,cpu,time,period,event")
    assert heads(ours) == heads(theirs)


def branch_records(ebs, data):
    """Each record as its ends' offsets in their binaries, its flags and its cycles."""
    text = "\n".join(perf(ebs, "script", "-F", "brstackoff,dso", data=data))
    return Counter(
        record for record in text.split() if not record.startswith("0x0([unknown])/0x0(")
    )


@needs_recordings
@pytest.mark.parametrize("name", ["intel-lbr-gzip", "intel-lbr-cycles", "amd-lbr"])
def test_real_branch_records_survive_import_and_export(ebs, name):
    ebs("import", RECORDINGS / f"{name}.data", "-o", "r.ebs")
    ebs("export", "r.ebs", "-o", "perf.data")
    assert (
        branch_records(ebs, "perf.data") == branch_records(ebs, RECORDINGS / f"{name}.data") != {}
    )


def test_branch_records_survive_with_their_flags_and_cycles(ebs):
    event = Event(more=("branches",), branch_filter=ANY_BRANCH)
    taken = listed(0x5010, 0x5020, 1 | 17 << 4, 0x5030, 0x9008, 2, width=3)
    maps = [event.mmap("/gone/app", 0x5000, offset=0x1000), event.mmap("/gone/lib", 0x9000)]
    records = [event.comm("app"), *maps, event.sample(1000, 0x5020, branches=taken)]
    (ebs.folder / "in.data").write_bytes(perf_data([event], records))
    ebs("export", "in.data", "-o", "perf.data")
    exported = branch_records(ebs, "perf.data")
    assert exported == branch_records(ebs, "in.data") and len(exported) == 2


def test_an_export_imports_as_the_same_stacks(split):
    split("import", "perf.data", "-o", "again.ebs")

    def stacks(result):
        found = Counter()
        for stack in read_stacks(split, result):
            if "work" in stack.names and stack.names[-1] in SPLIT:
                found[(stack.whole, *stack.names)] += stack.samples
        return found

    assert stacks("again.ebs") == stacks("r.ebs") != {}


def test_a_pattern_that_leaves_nothing_gives_the_nearest_names(ebs):
    result = Script([CLOCK])
    result.sample("parse", 5)
    name = result.write(ebs, "r.ebs")
    said = ebs("export", name, "--focus", "pasre", "-o", "perf.data", status=2).stderr
    assert "the nearest are parse" in said
