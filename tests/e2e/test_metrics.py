"""Metrics: their formulas and mistakes, and their values in `report` and `diff`."""

import random

import pytest
from scripted import CLOCK, FAULTS, Script

EVENTS = '<event name="cpu-clock"/><event name="page-faults" sample-after="10"/>'


def write(ebs, body, name="a.xml"):
    (ebs.folder / name).write_text(f"<activity><sampling>{EVENTS}\n{body}</sampling></activity>")
    return name


@pytest.mark.parametrize(
    "body, place, words",
    [
        ('<metric name="m" formula="1 + * 2"/>', "2:31", "expected a number"),
        ('<metric name="m" formula="  ({cpu-clock} +\n\t2"/>', "3:3", "closing parenthesis"),
        ('<metric name="m" formula="2 &#42; {page-fault}"/>', "2:35", "did you mean page-faults?"),
        ('<metric name="é" formula="2 × page-faults"/>', "2:31", "in braces: {page-faults}"),
        ('<metric name="m" formula="1 + m"/>', "2:31", "(m -> m)"),
        ('<metric name="a" formula="b"/>\n<metric name="b" formula="2*a"/>', "3:29", "a -> b -> a"),
        ('<metric name="m" formula="1" parent="m"/>', "2", "a part of itself"),
        ('<metric name="m" formula="1" parent="n"/>', "2", "'n' is not a metric"),
        ('<metric name="page-faults" formula="1"/>', "2", "has the name of an event"),
    ],
)
def test_a_mistake_has_its_file_line_and_column(ebs, body, place, words):
    said = ebs("check", write(ebs, body), status=2).stderr
    assert said.startswith(f"a.xml:{place}: ") and words in said


def test_a_mistake_in_an_event_file_is_placed_there(ebs):
    group = f'<group name="g">{EVENTS}\n<metric name="m" formula="1 / cycels"/></group>'
    (ebs.folder / "e.xml").write_text(f"<events>{group}</events>")
    said = ebs("check", "--event-file", "e.xml", "--metrics", "m", status=2).stderr
    assert said.startswith("e.xml:2:31: ")


def test_metrics_that_would_double_for_ever_are_refused_at_once(ebs):
    body = '<metric name="m0" formula="{page-faults}"/>' + "".join(
        f'<metric name="m{i + 1}" formula="m{i} + m{i}"/>' for i in range(60)
    )
    assert "written out" in ebs("check", write(ebs, body), status=2).stderr


TREE = """<metric name="part" parent="per_ms" formula="Per_Ms / 4" unit="faults"/>
<metric name="ms" formula="{cpu-clock} / 1e6" hidden="true"/>
<metric name="per_ms" formula="{page-faults} / ms"/>
<metric name="per_s" formula="{page-faults} / elapsed"/>
<metric name="none" formula="{page-faults} / (ms - ms)"/>"""


def test_metrics_of_a_real_run_follow_from_its_events(any_ebs):
    touch = "import mmap\nfor _ in range(40): mmap.mmap(-1, 1 << 22).write(bytes(1 << 22))"
    ebs = any_ebs
    ebs("run", "--config", write(ebs, TREE), "--", "/usr/bin/python3", "-c", touch)
    rows = {row["event"]: row for row in ebs.json("report", "--by", "process")}
    assert list(rows) == ["cpu-clock", "page-faults", "per_ms", "part", "per_s", "none"]
    faults, ms = rows["page-faults"]["self"], rows["cpu-clock"]["self"] / 1e6
    if rows["cpu-clock"]["samples"] >= 20:
        assert rows["per_ms"]["self"] == pytest.approx(faults / ms, rel=1e-4)
        assert rows["part"]["self"] == pytest.approx(faults / ms / 4, rel=1e-4)
    assert (rows["part"]["unit"], rows["part"]["parent"]) == ("faults", "per_ms")
    info = ebs.info()
    elapsed = info["sampling_end_s"] - info["sampling_start_s"]
    assert rows["per_s"]["self"] == pytest.approx(faults / elapsed, rel=1e-3)
    assert rows["none"]["self"] is None


def test_what_check_prints_reads_back_the_same(ebs):
    once = ebs("check", write(ebs, TREE)).stdout
    (ebs.folder / "b.xml").write_text(once)
    assert once.count("<metric ") == 5 and ebs("check", "b.xml").stdout == once


def test_metrics_by_name_bring_only_the_events_that_they_need(ebs):
    checked = ebs("check", write(ebs, TREE), "--metrics", "per_s,major_fault_rate").stdout
    assert "major-faults" in checked and "cpu-clock" not in checked and "per_ms" not in checked
    assert "did you mean ipc?" in ebs("check", "--metrics", "ipcc", status=2).stderr


METRICS = [{"name": "per_ms", "formula": "1e6 * {page-faults} / {cpu-clock}"}]


def script(functions, **settings):
    result = Script([CLOCK, FAULTS], **{"metrics": METRICS, **settings})
    for name, (clock, faults) in functions.items():
        result.sample(f"main {name}", clock).sample(f"main {name}", faults, event=1)
    return result


def test_a_metric_by_function_has_an_error_bar_and_is_empty_on_too_few(ebs):
    name = script({"a": (400, 100), "calm": (400, 0), "rare": (19, 500)}).write(ebs)
    rows = {row["function"]: row for row in ebs.json("report", name, "--event", "per_ms")}
    assert [rows[each]["self"] for each in ("a", "calm", "rare")] == [25, 0, None]
    assert rows["a"]["error"] == pytest.approx(25 * 1.96 * (1 / 400 + 1 / 100) ** 0.5, rel=0.02)
    assert 0 < rows["calm"]["error"] < 1
    assert "25.0 +/-5.5" in ebs("report", name, env={"LC_ALL": "C"}).stdout


def metric_rows(ebs, *arguments):
    rows = ebs.json("diff", *arguments)
    return {row["function"]: row for row in rows if row["event"] == "per_ms"}


def test_diff_marks_the_metric_that_changed_and_does_not_gate_on_it(ebs):
    before = script({"a": (2000, 1000), "b": (2000, 1000), "rare": (5, 5)}).write(ebs, "a.ebs")
    after = script({"a": (1000, 1000), "b": (1000, 500), "rare": (5, 5)}).write(ebs, "b.ebs")
    rows = metric_rows(ebs, before, after, "--fail-above", "1")
    assert [(name, row["significant"]) for name, row in rows.items()] == [
        ("[total]", True),
        ("a", True),
        ("b", False),
    ]
    assert (rows["a"]["before"], rows["a"]["after"], rows["a"]["change_pct"]) == (50, 100, 100)
    assert metric_rows(ebs, before, after, "--event", "PER_MS") == rows
    assert "per_ms" in ebs("diff", before, after).stdout


def test_diff_leaves_out_a_metric_whose_formula_changed(ebs):
    before = script({"a": (100, 100)}).write(ebs, "a.ebs")
    other = [{"name": "per_ms", "formula": "1e3 * {page-faults} / {cpu-clock}"}]
    after = script({"a": (100, 100)}, metrics=other).write(ebs, "b.ebs")
    done = ebs("diff", before, after)
    assert "per_ms" not in done.stdout and "per_ms is left out" in done.stderr


def test_diff_takes_the_runs_own_spread_into_account(ebs):
    chance = random.Random(1)
    for side, shift in ("old", 0), ("new", 600):
        for run in range(3):
            faults = 5000 + shift + (run - 1) * 1500 + chance.randrange(100)
            script({"a": (10000, faults)}, start_s=run).write(ebs, f"{side}/{run}.ebs")
    assert metric_rows(ebs, "old/1.ebs", "new/1.ebs")["a"]["significant"]
    assert not metric_rows(ebs, "old", "new")["a"]["significant"]


def test_metrics_in_no_group_bring_their_events(ebs):
    (ebs.folder / "e.xml").write_text(
        '<events><metric name="pages" formula="{page-faults}"/>'
        '<metric name="kib" formula="4 * pages"/>\n'
        '<metric name="bad" formula="1 / pagse"/></events>'
    )
    options = ("--event-file", "e.xml", "--metrics")
    ebs("stat", *options, "kib", "-o", "r.ebs", "--", "true")
    values = {row["name"]: row["value"] for row in ebs.json("report", "r.ebs")}
    assert values["kib"] == 4 * values["page-faults"] > 0
    assert ebs("check", *options, "bad", status=2).stderr.startswith("e.xml:2:33: ")
