"""Exports of made-up results, against `report` and `threads`."""

import os
import re
import resource
import signal
from pathlib import Path
from xml.etree import ElementTree

import export_readers as read
import pytest
from export_readers import add_up
from harness import SOURCE, finish, wait_until
from perfetto_reader import Trace

FORMATS = ["sqlite", "pprof", "folded", "perfetto"]
FILTERS = [
    (),
    ("--from", "0.25s", "--to", "0.6s"),
    ("--thread", "worker-1", "--cpu", "1,2"),
    ("--pid", "4004", "--at", "0.5s", "--interval", "200ms"),
]
SMALL = ("--samples", 1500, "--switches", 1000, "--stacks", 300, "--functions", 60, "--seconds", 1)
HOSTILE = b"</script><b>'\";--\n\x1b[2J\xff\xfe,x 12"
EVERY_FORMAT = pytest.mark.parametrize("kind", FORMATS)


def make(ebs, path, *options):
    return ebs.make_result(path, *SMALL, *options)


def export(ebs, kind, *arguments):
    ebs("export", "--format", kind, "-o", f"out.{kind}", *arguments)
    return ebs.folder / f"out.{kind}"


def reported(ebs, event, *arguments, column="self"):
    rows = ebs.json("report", "--event", event, *arguments)
    return add_up((row["function"], row[column]) for row in rows)


def cpu_ns(ebs, *arguments):
    return add_up((r["tid"], round(r["cpu_s"] * 1e9)) for r in ebs.json("threads", *arguments))


def two_hosts(ebs):
    """Two results whose PIDs and CPU numbers are the same. The second starts 0.25 s later."""
    make(ebs, "a.ebs", "--host", "alpha", "--rank", 0, "--faults")
    make(ebs, "b.ebs", "--host", "beta", "--rank", 1, "--faults", "--start", 0.25)
    return "a.ebs", "b.ebs"


@EVERY_FORMAT
@pytest.mark.parametrize("filters", FILTERS, ids=lambda words: " ".join(words))
def test_weights_equal_the_reports(ebs, kind, filters):
    results = two_hosts(ebs)
    for event in ("cpu-clock", "page-faults"):
        choice = ("--event", event) if kind == "folded" else ()
        weights = read.own_weights(kind, export(ebs, kind, *results, *filters, *choice), event)
        assert weights and weights == reported(ebs, event, *results, *filters)


@pytest.mark.parametrize("kind", ["pprof", "folded"])
@pytest.mark.parametrize("event", ["switches", "off-cpu", "wall"])
def test_weights_from_switches_equal_the_reports(ebs, kind, event):
    make(ebs, "a.ebs", "--switch-stacks")
    make(ebs, "unsampled.ebs", "--switch-stacks", "--samples", 0)
    arguments = ".", "--from", "0.1s"
    weights = read.own_weights(kind, export(ebs, kind, *arguments, "--event", event), event)
    assert weights and weights == reported(ebs, event, *arguments)


def test_callers_get_the_reports_totals(ebs):
    truth = reported(ebs, "cpu-clock", make(ebs, "a.ebs"), column="total")
    top = read.pprof_top(export(ebs, "pprof"), "cpu-clock")
    assert {name: total for name, (_, total) in top.items()} == truth
    stacks = read.folded(export(ebs, "folded"))
    assert {stack[1] for stack in stacks} == {"main"}
    assert add_up((f, weight) for stack, weight in stacks.items() for f in set(stack[1:])) == truth
    samples = Trace(export(ebs, "perfetto")).samples
    assert add_up((f, s.weight) for s in samples for f in {f.function for f in s.stack}) == truth
    query = """SELECT function, sum(weight) FROM (
        SELECT DISTINCT samples.id, function, weight FROM samples
        JOIN stack_frames USING (stack_id) JOIN frames ON frames.id = frame_id) GROUP BY 1"""
    assert read.sqlite_pairs(export(ebs, "sqlite"), query) == truth


def test_flamegraph_draws_every_sample(ebs):
    make(ebs, "a.ebs")
    assert "<title>all (1,500,000,000 samples, 100%)" in read.flamegraph(export(ebs, "folded"))


def test_pprof_labels_select_as_filters_do(ebs):
    results = two_hosts(ebs)
    profile = export(ebs, "pprof", *results)
    for label, selection in [
        ("thread=worker-2", (*results, "--thread", "worker-2")),
        ("tid=4001", (*results, "--thread", "4001")),
        ("pid=4004", (*results, "--pid", "4004")),
        ("host=beta", ("b.ebs",)),
        ("rank=0", ("a.ebs",)),
    ]:
        top = read.pprof_top(profile, "cpu-clock", f"-tagfocus={label}")
        weights = add_up((name, own) for name, (own, _) in top.items())
        assert weights == reported(ebs, "cpu-clock", *selection), label
    assert "cpu-clock/nanoseconds[dflt] page-faults/count\n" in read.pprof(profile, "-raw")


@pytest.mark.parametrize("filters", FILTERS, ids=lambda words: " ".join(words))
def test_slices_add_up_to_cpu_time(ebs, filters):
    truth = cpu_ns(ebs, make(ebs, "a.ebs"), *filters)
    assert truth
    slices = Trace(export(ebs, "perfetto", *filters)).slices
    assert add_up((s.tid, s.end - s.start) for s in slices) == pytest.approx(truth, abs=1000)
    database = export(ebs, "sqlite", *filters)
    for query in (
        """SELECT tid, sum(spans.end_ns - spans.start_ns) FROM spans
           JOIN threads ON threads.id = thread_id WHERE state = 'running' GROUP BY 1""",
        """SELECT globalTid & 0xffffff, sum(CASE isSchedIn WHEN 1 THEN -start ELSE start END)
           FROM SCHED_EVENTS GROUP BY 1""",
    ):
        assert read.sqlite_pairs(database, query) == pytest.approx(truth, abs=1000)


def test_switches_and_wakers_are_those_of_the_switches_command(ebs):
    rows = ebs.json("switches", make(ebs, "a.ebs"))
    trace = Trace(export(ebs, "perfetto"))
    states = {"preemption": "R", "synchronization": "S"}
    assert {(s.tid, s.cpu, s.end, s.state) for s in trace.slices if s.end < 1e9} == {
        (row["tid"], row["cpu"], round(row["time_s"] * 1e9), states[row["reason"]]) for row in rows
    }
    woken = add_up(((r["tid"], r["woken_by_tid"]), 1) for r in rows if r["woken_by_tid"])
    wakings = add_up(((w.tid, w.waker), 1) for w in trace.wakings if not w.in_interrupt)
    # A thread that was waiting when the recording began has a wake-up but no switch.
    assert all(wakings[pair] >= count for pair, count in woken.items())
    assert 100 < sum(woken.values()) <= sum(wakings.values()) <= sum(woken.values()) + 4
    assert any(w.in_interrupt and not w.waker for w in trace.wakings)


def test_nsight_tables(ebs):
    make(ebs, "a.ebs", "--faults")
    for event, choice in (("cpu-clock", ()), ("page-faults", ("--event", "page-faults"))):
        database = export(ebs, "sqlite", *choice)
        leaves = """SELECT value, sum(cpuCycles) FROM COMPOSITE_EVENTS
            JOIN SAMPLING_CALLCHAINS USING (id) JOIN StringIds ON StringIds.id = symbol
            WHERE stackDepth = 0 AND threadState = 1 GROUP BY 1"""
        assert read.sqlite_pairs(database, leaves) == reported(ebs, event, column="samples")
    modes = """SELECT DISTINCT value, kernelMode + 2 * unresolved FROM SAMPLING_CALLCHAINS
        JOIN StringIds ON StringIds.id = module"""
    assert read.sqlite_pairs(database, modes) == {"solver": 0, "libmesh.so.2": 0, "[kernel]": 1}
    names = """SELECT globalTid / 0x1000000 % 0x1000000 AS pid, globalTid % 0x1000000 AS tid,
        value AS name FROM ThreadNames JOIN StringIds ON id = nameId ORDER BY tid"""
    threads = sorted(ebs.json("threads"), key=lambda row: row["tid"])
    assert read.sqlite(database, names) == [
        {key: row[key] for key in ("pid", "tid", "name")} for row in threads
    ]
    assert read.sqlite(database, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert read.sqlite(database, "PRAGMA foreign_key_check") == []


def test_hosts_do_not_collide_and_line_up_by_wall_clock(ebs):
    results = two_hosts(ebs)
    trace = Trace(export(ebs, "perfetto", *reversed(results)))
    assert trace.start_unix_ns == 1767225600 * 10**9
    assert len(trace.threads) == 16 and len(trace.processes) == 4
    cpus = {}
    for process, start in (("solver@alpha:0", 0), ("solver@beta:1", 250_000_000)):
        own = [s for s in trace.slices if trace.processes[trace.threads[s.tid].tgid] == process]
        assert (min(s.start for s in own), max(s.end for s in own)) == (start, start + 10**9)
        cpus[process] = {s.cpu for s in own}
    assert sorted(map(sorted, cpus.values())) == [[0, 1, 2, 3], [4, 5, 6, 7]]

    database = export(ebs, "sqlite", *results)
    assert len(read.sqlite(database, "SELECT DISTINCT globalTid FROM ThreadNames")) == 16
    starts = read.sqlite_pairs(database, "SELECT cpu, min(start) FROM SCHED_EVENTS GROUP BY 1")
    assert starts == {cpu: cpu // 4 * 250_000_000 for cpu in range(8)}
    for key in ("cpu", "globalTid"):
        unpaired = f"""SELECT * FROM (SELECT isSchedIn, row_number() OVER own AS place,
            count() OVER (PARTITION BY {key}) AS events FROM SCHED_EVENTS
            WINDOW own AS (PARTITION BY {key} ORDER BY rowid))
            WHERE isSchedIn != place % 2 OR events % 2"""
        assert read.sqlite(database, unpaired) == []
    assert read.sqlite(database, "PRAGMA foreign_key_check") == []


def test_results_that_claim_one_cpu_at_once_still_give_a_valid_trace(ebs):
    results = make(ebs, "a.ebs"), make(ebs, "b.ebs", "--seed", 2)
    assert "overlap on a CPU" in ebs("export", *results, "-o", "both.pftrace").stderr
    assert len(Trace(ebs.folder / "both.pftrace").samples) == 3000


def test_losses_are_told(ebs):
    make(ebs, "a.ebs", "--lost")
    for kind in FORMATS:
        assert "lost 123 records" in ebs("export", "-o", f"out.{kind}").stderr
    assert Trace(ebs.folder / "out.perfetto").lost == {0: 123}
    gaps = "SELECT kind, records FROM gaps"
    assert read.sqlite_pairs(ebs.folder / "out.sqlite", gaps) == {"samples": 123}


def test_hostile_names_stay_text(ebs):
    make(ebs, "a.ebs", "--name", os.fsdecode(HOSTILE))
    mended = HOSTILE.decode(errors="replace")
    names = """SELECT name FROM threads WHERE tid = 4000 UNION ALL
        SELECT DISTINCT function FROM frames WHERE address < 0x1100 UNION ALL
        SELECT value FROM ThreadNames JOIN StringIds ON id = nameId
        WHERE globalTid % 0x1000000 = 4000"""
    assert read.sqlite(export(ebs, "sqlite"), names) == [{"name": mended}] * 3
    trace = Trace(export(ebs, "perfetto"))
    assert trace.threads[4000].name == trace.samples[0].stack[0].function == mended
    assert mended in read.pprof(export(ebs, "pprof"), "-top", "-cum")

    stacks = export(ebs, "folded")
    (outermost,) = {stack[1] for stack in read.folded(stacks)}
    assert outermost.startswith("</script><b>'\":--\\") and outermost.endswith(",x_12")
    assert outermost.isprintable()
    drawing = ElementTree.fromstring(read.flamegraph(stacks))
    titles = [title.text for title in drawing.iterfind(".//{*}title")]
    assert "all (1,500,000,000 samples, 100%)" in titles
    assert any(title.startswith("(/script)(b)'\":--") for title in titles)


@EVERY_FORMAT
def test_a_result_with_no_samples_exports(ebs, kind):
    make(ebs, "a.ebs", "--samples", 0, "--switches", 0)
    notices = ebs("export", "-o", f"out.{kind}").stderr
    assert ("the export is empty" in notices) == (kind in ("pprof", "folded"))
    path = ebs.folder / f"out.{kind}"
    if kind == "pprof":
        assert "cpu-clock/nanoseconds" in read.pprof(path, "-raw")
    else:
        assert read.own_weights(kind, path, "cpu-clock") == {}


def test_the_manuals_queries_run(ebs):
    database = export(ebs, "sqlite", make(ebs, "a.ebs", "--switch-stacks"))
    manual = (SOURCE / "docs/columns.md").read_text().partition("## SQLite")[2]
    queries = re.findall(r"```sql\n(.*?)```", manual, re.S)
    assert len(queries) >= 4
    for query in queries:
        assert read.sqlite(database, query), query
    columns = """SELECT t.name AS owner, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type IN ('table', 'view')"""
    for column in read.sqlite(database, columns):
        (row,) = re.findall(rf"^\| `{column['owner']}` \|.*", manual, re.M)
        assert f"`{column['name']}`" in row, column


@EVERY_FORMAT
def test_files_are_private_and_standard_output_gets_the_same(ebs, kind):
    make(ebs, "a.ebs")
    path = export(ebs, kind)
    assert path.stat().st_mode & 0o777 == 0o600
    for output in ((), ("-o", "-"), ("-o", "/dev/stdout")):
        process = ebs.start("export", "--format", kind, *output, encoding=None, errors=None)
        assert process.communicate()[0] == path.read_bytes() and process.returncode == 0


@EVERY_FORMAT
def test_a_failed_export_spares_the_old_file(ebs, kind):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    make(ebs, "a.ebs")
    (ebs.folder / "out").write_text("old")
    failed = ebs("export", "--format", kind, "-o", "out", preexec_fn=fill_disk, status=1)
    assert "cannot write" in failed.stderr and "File too large" in failed.stderr
    assert (ebs.folder / "out").read_text() == "old"
    assert sorted(os.listdir(ebs.folder)) == ["a.ebs", "out"]
    assert "No space" in ebs("export", "--format", kind, "-o", "/dev/full", status=1).stderr


def test_a_killed_export_leaves_nothing(ebs):
    def has_written():
        return "wchar: 0\n" not in Path(f"/proc/{process.pid}/io").read_text()

    make(ebs, "a.ebs", "--samples", 1_000_000)
    (ebs.folder / "out.sqlite").write_text("old")
    process = ebs.start("export", "-o", "out.sqlite")
    wait_until(has_written)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert (ebs.folder / "out.sqlite").read_text() == "old"
    assert sorted(os.listdir(ebs.folder)) == ["a.ebs", "out.sqlite"]


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["--format", "folded", "-o", "a.ebs"], 2, "is a result that is being read"),
        (["--format", "folded", "-o", "."], 2, "is a folder"),
        (["--format", "folded", "-o", ""], 2, "-o needs"),
        (["-o", "missing/out.folded"], 1, "cannot write missing/out.folded: No such file"),
        (["-o", "out"], 2, "give --format"),
        (["--format", "sqllite", "-o", "out"], 2, "did you mean sqlite?"),
        (["-o", "out.pprof", "--event", "cpu-clok"], 2, "did you mean cpu-clock?"),
        (["-o", "out.sqlite", "--event", "off-cpu"], 2, "has no samples"),
        (["-o", "out.pftrace", "--thread", "nobody"], 2, "nobody"),
    ],
)
def test_mistakes_get_one_error_and_change_nothing(ebs, arguments, status, words):
    before = (ebs.folder / make(ebs, "a.ebs")).read_bytes()
    (error,) = ebs("export", *arguments, status=status).stderr.splitlines()
    assert words in error
    assert os.listdir(ebs.folder) == ["a.ebs"] and (ebs.folder / "a.ebs").read_bytes() == before


@EVERY_FORMAT
def test_a_million_samples_take_under_100_mib(ebs, kind):
    if b"__asan_init" in Path(ebs.path).read_bytes():
        pytest.skip("AddressSanitizer's own memory hides ebs's")
    make(ebs, "a.ebs", "--samples", 10**6, "--switches", 200_000, "--stacks", 20_000, "--faults")
    # Nsight Systems' table has a row for each frame of each sample, so a rarer event is quicker.
    choice = ("--event", "page-faults") if kind == "sqlite" else ()
    timed = ebs("export", *choice, "-o", f"out.{kind}", prefix=("/usr/bin/time", "-f", "%M"))
    assert int(timed.stderr.split()[-1]) < 100 * 1024
