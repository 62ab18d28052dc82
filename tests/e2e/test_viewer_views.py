"""Each view of the page's lower half has the figures of the command that it stands for."""

import struct

import pytest
from harness import Ebs, needs_root
from pages import HOSTILE, MARKED, TALL, by_path, names, page_of, press, program
from perf_files import RECORDINGS, Event, needs_recordings, perf_data, words
from profiles import build, needs
from pytest import approx
from scripted import CLOCK, FAULTS, MS, Script

pytestmark = pytest.mark.slow

SELF, TOTAL = "self:cpu-clock", "total:cpu-clock"
ERRORS = """[...document.querySelectorAll('#grid-body [role=row]')].map(row =>
    Number(row.querySelector('[data-column="%s"] small')?.dataset.error))"""


@pytest.fixture(scope="module")
def scripted(programs, tmp_path_factory):
    ebs = Ebs(programs, tmp_path_factory.mktemp("scripted"))
    program().write(ebs)
    ebs.page = page_of(ebs)
    return ebs


def report(ebs, *options):
    return ebs.json("report", "--event", "cpu-clock", *options)


def test_the_filters_on_stacks_are_those_of_report(browser, scripted):
    browser.open(scripted.page, viewport=TALL)
    for link, options in {
        "": [],
        "focus=solve": ["--focus", "solve"],
        "focus=solve;add": ["--focus", "solve", "--focus", "add"],
        "ignore=lex&hide=step;add": ["--ignore", "lex", "--hide", "step|add"],
        "focus=step&hide=step": ["--focus", "step", "--hide", "step"],
        "hide=libc!": ["--module", "app"],
        "module=libc": ["--module", "libc"],
    }.items():
        reported = report(scripted, "--tree", "top-down", *options)
        browser.go(f"tab=top-down&open=*&{link}")
        expected = by_path(reported, "function", "self", "total")
        assert by_path(browser.rows(), "name", SELF, TOTAL) == expected, link
        assert browser.total() == sum(row["self"] for row in reported)
    assert "leave 13.5% of 7.751 s" in browser.text("#notes")


def test_the_table_has_error_bars_and_the_truncated_stacks(browser, scripted):
    browser.open(scripted.page, "tab=table", viewport=TALL)
    rows = {(row["name"], row["module"]): row for row in browser.rows()}
    expected = {(row["function"], row["module"]): row for row in report(scripted) if row["self"]}
    assert {key: rows[key]["error"] for key in expected} == approx(
        {key: row["error_pct"] for key, row in expected.items()}, abs=1e-3
    )
    assert [rows["[truncated]", ""][column] for column in (SELF, TOTAL)] == [0, 300 * MS]

    browser.go("tab=table&event=wall")
    rows = {(row["name"], row["module"]): row["error"] or 0 for row in browser.rows()}
    expected = [row for row in scripted.json("report", "--event", "wall") if row["self"]]
    assert [rows[row["function"], row["module"] or ""] for row in expected] == approx(
        [row["error_pct"] for row in expected], abs=1e-3
    )


@pytest.mark.parametrize("function", ["solve", "add"])
def test_callers_and_callees_are_those_of_report(browser, scripted, function):
    browser.open(scripted.page, f"tab=table&row={function}", viewport=TALL)
    browser("focus", "#grid")
    press(browser, "c")
    assert names(browser)[0] == f"Callers of {function}"
    browser.go(f"tab=callers&function={function}&open=*")
    shown = by_path(browser.rows(), "name", SELF, TOTAL)
    reported = report(scripted, "--around", function, "--depth", 99)
    (own,) = [row for row in reported if row["relation"] == "function"]
    for side in ("caller", "callee"):
        top = f"{side.title()}s of {function}"
        assert shown[top,] == [own["self"], own["total"]]
        rows = [row for row in reported if row["relation"] == side]
        least = min((row["depth"] for row in rows), default=0)
        rows = [{**row, "depth": row["depth"] - least} for row in rows]
        assert {path[1:]: sums for path, sums in shown.items() if path[0] == top and path[1:]} == (
            by_path(rows, "function", "self", "total")
        )


def test_the_inverted_flame_graph_is_the_bottom_up_tree(browser, scripted):
    browser.open(scripted.page)
    browser("selectOption", "#top", "callees")
    browser("focus", "#flame")
    expected = by_path(report(scripted, "--tree", "bottom-up"), "function", "self_pct")
    for keys, path in (
        (["ArrowDown"], ("lex",)),
        (["ArrowLeft"], ("add",)),
        (["ArrowDown"], ("add", "step")),
        (["ArrowDown"], ("add", "step", "solve")),
    ):
        press(browser, *keys)
        said = browser("textContent", "#flame-marked")
        assert said.startswith(f"{path[-1]}, ") and f"({expected[path][0]:.1f}%" in said


@pytest.mark.parametrize("key", ["thread", "module"])
def test_a_search_by_another_key_gives_the_matching_stacks(browser, scripted, key):
    browser.open(scripted.page, f"tab=table&by={key}&search=^(add|lex)$", viewport=TALL)
    column = {"thread": "name", "module": "module"}[key]
    rows = report(scripted, "--by", key, "--focus", "^(add|lex)$")
    assert {row["name"]: row["matched:cpu-clock"] for row in browser.rows()} == {
        row[column]: row["self"] for row in rows
    }


def test_a_thread_opens_to_its_functions(browser, scripted):
    browser.open(scripted.page, "tab=table&by=thread&open=*", viewport=TALL)
    shown = {path: sums for path, sums in by_path(browser.rows(), "name", SELF).items() if path[1:]}
    rows = report(scripted, "--by", "thread,function")
    assert shown == {(row["name"], row["function"]): [row["self"]] for row in rows if row["self"]}


METRICS = [
    {"name": "per_ms", "formula": "1e6 * {page-faults} / {cpu-clock}", "unit": "faults"},
    {"name": "per_s", "formula": "-(0 - {page-faults}) / elapsed"},
    {"name": "retiring", "formula": "min(100, 1e6 * {page-faults} / {cpu-clock})", "unit": "%"},
    {
        "name": "backend_bound",
        "formula": "max(0, 100 - 1e6 * {page-faults} / {cpu-clock})",
        "unit": "%",
    },
    {
        "name": "memory_bound",
        "formula": "if({page-faults}, 25, 5) + 0 / {cpu-clock}",
        "unit": "%",
        "parent": "backend_bound",
    },
]


def test_metrics_and_their_errors_are_those_of_report(browser, ebs):
    program(metrics=METRICS).sample("main rare", 19).write(ebs)
    browser.open(page_of(ebs), "tab=metrics", viewport=TALL)
    assert "backend" in browser.text(".pieces")
    for link, options, part in (
        ("", [], "self"),
        ("part=total", [], "total"),
        ("range=0,0.04", ["--to", "0.04"], "self"),
    ):
        browser.go(f"tab=metrics&hide=libc!&{link}")
        rows = browser.rows()
        for metric in (each["name"] for each in METRICS):
            reported = ebs.json("report", "--event", metric, "--module", "app", *options)
            reported = [row for row in reported if row["event"] == metric]
            shown = {row["name"]: row[f"{part}:{metric}"] for row in rows}
            expected = {row["function"]: row[part] for row in reported}
            assert {name: shown[name] for name in expected} == approx(expected, rel=1e-4), metric
            assert any(expected.values())
            if part == "self":
                errors = dict(zip(shown, browser("evaluate", ERRORS % f"self:{metric}")))
                expected = {row["function"]: row["error"] for row in reported}
                assert {name: errors[name] for name in expected} == approx(expected, rel=1e-3)
    assert [row["self:per_ms"] for row in rows if row["name"] == "rare"] == [None]


def test_a_function_across_ranks_is_as_in_the_imbalance_report(browser, ebs):
    for rank in range(5):
        script = Script(rank=rank, host=f"node{rank // 2}").sample("main pack", 40 - rank)
        script.sample("main solve solve", 90 if rank == 3 else 30)
        script.sample("main solve write", 25 * (rank == 1)).write(ebs, f"job/{rank}.ebs")
    reported = ebs.json("report", "job", "--imbalance")
    browser.open(page_of(ebs, "job"), viewport=TALL)
    for part, prefix in (("self", ""), ("total", "total_")):
        browser.go(f"tab=ranks&part={part}")
        shown = {row["name"]: row for row in browser.rows()}
        for row in (row for row in reported if row[f"{prefix}max"]):
            own = shown.pop(row["function"])
            for column in ("min", "mean", "max"):
                assert own[column] == approx(row[prefix + column])
            assert own["where"].startswith(f"rank {row[f'{prefix}max_rank']} on node")
            assert prefix or own["imbalance"] == approx(row["imbalance_pct"], abs=0.01)
        assert not shown

    browser.go("tab=bottom-up&row=solve")
    browser("focus", "#grid")
    press(browser, "r")
    ranks = [(row["name"], row["mean"]) for row in browser.rows() if row["depth"]]
    assert ranks[0] == ("rank 3", 90 * MS) and len(ranks) == 5
    browser.go("tab=table&by=rank&search=write")
    assert [(row["name"], row["matched:cpu-clock"]) for row in browser.rows()] == [
        ("rank 1", 25 * MS)
    ]


SOURCE = f"""\
INLINED void helper(void)
{{
    SPIN(20000); /* the helper's line */
}}

static DISTINCT void work(void)
{{
    SPIN(60000); /* the hot line: {HOSTILE} */
    helper();
}}

int main(void)
{{
    while (thread_cpu_seconds() < 0.2)
        work();
    return 0;
}}
"""


@pytest.fixture(scope="module")
def compiled(programs, tmp_path_factory):
    ebs = Ebs(programs, tmp_path_factory.mktemp("compiled"))
    ebs("run", "--events", "cpu-clock", "--", build(ebs.folder, "program", SOURCE, "-g"))
    return ebs


@needs("gcc")
def test_source_and_instructions_are_those_of_annotate(browser, compiled):
    def annotated(by, key):
        rows = compiled.json("annotate", "--function", "work", "--by", by)
        return {row[key]: [row["self"], row["total"]] for row in rows if row["total"]}

    def shown():
        rows = [row for row in browser.rows() if row["total"]]
        return {int(row["place"]): [row["self"], row["total"]] for row in rows}

    browser.open(page_of(compiled), "tab=table", viewport=TALL)
    browser("dblclick", "#grid-body .name > span >> text=work")
    assert shown() == annotated("line", "line")
    assert HOSTILE in browser.text(MARKED)
    assert browser("evaluate", "document.querySelectorAll('b, img').length") == 0
    browser("selectOption", "#code", "instructions")
    assert shown() == annotated("instruction", "offset")

    browser.go("tab=source&function=helper")
    assert "the helper's line" in browser.text(MARKED)
    assert "helper is inlined into work" in browser.text("#notes")
    browser.go("tab=source&range=0,0.1")
    assert "not of the selection" in browser.text("#doubts")

    page = page_of(compiled, "--no-source", name="shared.html")
    assert "the hot line" not in page.read_text()
    browser.open(page, "tab=source&function=work&code=source", viewport=TALL)
    assert shown() == annotated("line", "line")
    assert browser.text(MARKED) == "program.c:8" and "left out" in browser.text("#notes")


@needs_root
def test_waits_wakers_and_the_critical_path_are_the_commands(browser, ebs):
    ebs("run", "--switch-stacks", "--", ebs.workload("two_locks"), 10)
    browser.open(page_of(ebs), viewport=TALL)
    (waiter,) = [row["thread"] for row in ebs.json("threads") if row["name"] == "waiter"]
    for link, options in (("", []), (f"lanes=thread:{waiter}", ["--thread", waiter])):
        browser.go(f"tab=waits&{link}")
        shown = sorted(browser.rows(), key=lambda row: (row["total:off-cpu"], row["name"]))
        reported = sorted(
            ebs.json("waits", *options), key=lambda row: (row["total_s"], row["function"])
        )
        assert [(row["name"], row["kind"].split()[-1], row["object"]) for row in shown] == [
            (row["function"], row["kind"], row["object"] or "") for row in reported
        ]
        for own, row in zip(shown, reported):
            assert [own["total:off-cpu"] / 1e9, own["longest"] / 1e9, own["count"]] == approx(
                [row["total_s"], row["longest_s"], row["count"]], abs=1e-6
            )
            assert link or own["waker"] == (row["waker_function"] or "")
    browser("fill", "#search", "slow_mutex")
    press(browser, "Enter", "ArrowDown", "Enter")
    start, end = map(float, browser.state(lambda fields: "view" in fields)["view"].split(","))
    (slow,) = [row for row in reported if (row["object"], row["kind"]) == ("slow_mutex", "lock")]
    assert end - start == approx(2 * slow["longest_s"], abs=1e-5)

    for event, key in (("off-cpu", "waker"), ("critical-path", "reason")):
        browser.go(f"tab=table&event={event}&by={key}")
        rows = ebs.json("report", "--event", event, "--by", key)
        assert sorted((row["name"], row[f"self:{event}"]) for row in browser.rows()) == sorted(
            (row[key], row["self"]) for row in rows
        )
    browser.go("event=critical-path&range=0,0.01")
    assert "path of the whole page" in browser.text("#doubts")


def test_by_region_and_by_cgroup_are_as_in_report(browser, ebs):
    ebs("run", "--events", "cpu-clock", "--", ebs.workload("marked"), "requests", 6)
    browser.open(page_of(ebs), viewport=TALL)
    for event, link, options in (
        ("cpu-clock", "", []),
        ("cpu-clock", "focus=parse", ["--focus", "^parse$"]),
        ("off-cpu", "", []),
    ):
        browser.go(f"tab=table&by=region&event={event}&{link}")
        shown = {row["name"]: row[f"self:{event}"] for row in browser.rows()}
        rows = ebs.json("report", "--event", event, "--by", "region", *options)
        assert len(rows) and {name: ns for name, ns in shown.items() if ns} == {
            row["region"]: row["self"] for row in rows if row["self"]
        }
    browser.go("tab=table&by=cgroup")
    assert {row["name"]: row[SELF] for row in browser.rows()} == ebs.shares(
        "--by", "cgroup", key="cgroup", column="self"
    )


def test_by_data_is_as_in_report(browser, ebs):
    ebs(
        "run", "--events", "cpu-clock", "--addresses", "--", ebs.workload("sharing"), "one-cpu", 0.3
    )
    browser.open(page_of(ebs), "tab=table&by=data", viewport=TALL)
    assert "counters.left" in names(browser)
    assert sorted((row["name"], row[SELF]) for row in browser.rows()) == sorted(
        (row["data"], row["self"]) for row in report(ebs, "--by", "data")
    )


def test_shared_lines_are_those_of_sharing(browser, ebs):
    load, modified = 0x2, 0x10 << 19
    event = Event("mem-loads", 0x1CD, 4, more=("address", "weight", "source"))
    records = [event.comm("app"), event.other(7, struct.pack("<iiiiQ", 7, 7, 8, 7, 1), 1)]
    for time in range(10, 30):
        thread = time % 2
        for address in (0x1000 + 8 * thread, 0x1000 + 8 * thread, 0x2000):
            fields = dict(address=words(address), weight=words(200), source=words(load | modified))
            tid = struct.pack("<ii", 7, 7 + thread)
            records.append(event.sample(1000 * time, 0x400000, cpu=thread, tid=tid, **fields))
    (ebs.folder / "perf.data").write_bytes(perf_data([event], records))
    browser.open(page_of(ebs, "perf.data"), viewport=TALL)
    whole = browser.total()
    browser.go("tab=sharing&open=*")
    lines, uses = ([row for row in browser.rows() if row["depth"] == depth] for depth in (0, 1))
    assert [(row["place"], row["kind"], row["hitm"]) for row in lines] == [
        ("0x1000", "false sharing", 40),
        ("0x2000", "true sharing", 20),
    ]
    for shown, reported in (
        (lines, ebs.json("sharing", "perf.data")),
        (uses, ebs.json("sharing", "perf.data", "--accesses")),
    ):
        assert [row["name"] for row in shown] == [row["data"] or "" for row in reported]
        assert [100 * row["share"] / whole for row in shown] == approx(
            [row["self_pct"] for row in reported], abs=1e-3
        )


@needs_recordings
def test_a_real_pmus_branches_and_memory_levels(browser, ebs):
    file = RECORDINGS / "intel-lbr-gzip.data"
    browser.open(page_of(ebs, file), "tab=branches", viewport=TALL)
    shown = [(row["name"], row["target"], row["count"]) for row in browser.rows()]
    rows = ebs.json("report", file, "--by", "branch")
    assert len(shown) > 20
    assert shown == [(row["source"], row["target"], row["count"]) for row in rows[: len(shown)]]

    file = RECORDINGS / "intel-pebs-load-latency.data"
    browser.open(page_of(ebs, file), "tab=table&by=level&event=latency", viewport=TALL)
    assert {row["name"]: row["self:latency"] for row in browser.rows()} == ebs.shares(
        file, "--event", "latency", "--by", "level", key="level", column="self"
    )


def test_the_page_doubts_what_the_commands_doubt(browser, ebs):
    events = [{**CLOCK, "counted": 400 * MS, "throttles": 3, "running_pct": 80}, FAULTS]
    changes = [{"time": 0, "sample_after": MS // 4}, {"time": 20 * MS, "sample_after": MS}]
    script = Script(events, stolen=40 * MS, periods=changes)
    script.sample("main work", 200).switch(0, "in").write(ebs)
    browser.open(page_of(ebs), viewport=TALL)
    said = ebs("report", "--format", "json").stderr + ebs("threads").stderr
    doubts = [line.partition("notice: ")[2] for line in said.splitlines()]
    for phrase in ("throttled", "had a counter", "in no sample", "hypervisor"):
        (doubt,) = [text for text in doubts if phrase in text]
        assert doubt in browser("textContent", "#notices")
    assert "a sample weighs from 250 µs to 1 ms" in browser.text("#notes")
    browser("click", "#tab-recording")
    for phrase in ("40 ms, by the hypervisor", "250 µs to 1 ms", "0.020 s\t1 ms"):
        assert phrase in browser.text("#about")


def test_a_comparison_has_the_rows_of_diff_and_draws_what_changed(browser, ebs):
    sides = {"old.ebs": (400, 300, 200), "new.ebs": (800, 305, 0)}
    for name, counts in sides.items():
        script = Script([CLOCK, FAULTS], metrics=METRICS[:1])
        for function, count in zip((HOSTILE, "same", "gone"), counts):
            script.sample(["main", function], count).sample(["main", function], 50, event=1)
        script.write(ebs, name)
    ebs("diff", *sides, "-o", "change.html")
    reported = ebs.json("diff", *sides)
    browser.open(ebs.folder / "change.html", viewport=TALL)
    for event in ("per_ms", "page-faults", "cpu-clock"):
        browser("selectOption", "#event", event)
        rows = [row for row in reported if row["event"] == event]
        shown = browser.rows()
        assert rows and [(row["name"], bool(row["significant"])) for row in shown] == [
            (row["function"], row["significant"]) for row in rows
        ]
        for side in ("before", "after"):
            assert [row[side] for row in shown] == approx([row[side] for row in rows], rel=1e-5)

    def colour(x):
        canvas = "document.getElementById('flame-canvas')"
        place = f"{canvas}.width * {x}, 38, 1, 1"
        return browser("evaluate", f"[...{canvas}.getContext('2d').getImageData({place}).data]")

    browser("click", "#tab-flame")
    browser("selectOption", "#part", "before")
    grown, gone, same = colour(0.4), colour(0.64), colour(0.97)
    assert grown[0] > 2 * grown[2] and gone[2] > 2 * gone[0] and abs(same[0] - same[2]) < 20
    browser.go("search=gone")
    browser("dblclick", "#grid-body mark")
    assert "gone, Before 200 ms, After 0" in browser("textContent", "#flame-marked")
    assert browser("evaluate", "document.querySelectorAll('b, img').length") == 0


def test_processes_of_one_name_show_where_their_commands_differ(browser, ebs):
    script = "for n in 9000000 9000001; do head -c $n /dev/urandom; done >/dev/null"
    ebs("run", "--events", "cpu-clock", "--", "sh", "-c", script)
    browser.open(page_of(ebs), "tab=table&by=process&event=wall", viewport=TALL)
    assert {"head … 9000000 …", "head … 9000001 …"} <= set(names(browser))
