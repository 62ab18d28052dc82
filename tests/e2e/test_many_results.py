"""Reading many results at once: their size, and the ways in which they can differ."""

import csv
import io

import export_readers as read
import pytest
from scripted import CLOCK, FAULTS, MS, Script, columns

TREES = [(), ("--tree", "top-down"), ("--tree", "bottom-up")]


@pytest.mark.parametrize("tree", TREES)
def test_each_rank_has_the_rows_of_its_own_results(ebs, tree):
    sizes = ("--samples", 300, "--stacks", 200, "--functions", 20)
    ebs.make_result("job", "--ranks", 5, *sizes)
    ebs.make_result("job/again.ebs", "--rank", 3, "--seed", 50, *sizes)
    figures = ("function", "module", "self", "total", *(["depth"] if tree else []))
    rows = ebs.json("report", "job", "--by", "rank,function", *tree)
    for rank in range(5):
        files = [f"job/rank{rank:04}.ebs", *(["job/again.ebs"] if rank == 3 else [])]
        own = [row for row in rows if row["rank"] == rank]
        assert columns(own, *figures) == columns(ebs.json("report", *files, *tree), *figures)
    assert all(row["self_pct"] == pytest.approx(row["self"] / MS / 18, abs=1e-4) for row in rows)
    if tree:
        assert list(dict.fromkeys(row["rank"] for row in rows)) == [3, 0, 1, 2, 4]
    else:
        assert [row["self"] for row in rows] == sorted((row["self"] for row in rows), reverse=True)
        assert ebs.json("report", "job", "--by", "rank,function", "--limit", 9) == rows[:9]


def test_a_limit_cuts_the_trees_of_all_ranks_at_one_share(ebs):
    for rank, (a, b) in enumerate([(5, 3), (9, 5), (1, 1), (5, 1)]):
        Script(rank=rank).sample("main a", a).sample("main b", b).write(ebs, f"job/{rank}.ebs")
    report = ("report", "job", "--by", "rank", "--tree", "top-down", "--limit", 6)
    assert columns(ebs.json(*report), "rank", "function", "total") == [
        (1, "main", 14 * MS),
        (1, "a", 9 * MS),
        (1, "b", 5 * MS),
        (0, "main", 8 * MS),
        (0, "a", 5 * MS),
        (3, "main", 6 * MS),
    ]
    lines = ebs(*report, env={"LC_ALL": "C"}).stdout.splitlines()
    assert [line.split()[-1] for line in lines[1:7]] == "main |-a `-b main `-a main".split()
    assert lines[7].startswith("(6 more rows")


def test_rows_that_outgrow_memory_wait_in_a_temporary_file(ebs):
    ebs.make_result("job", "--ranks", 6, "--switches", 0)
    report = ("report", "job", "--by", "rank", "--tree", "bottom-up")
    (ebs.folder / "tmp").mkdir()
    text = ebs(*report, "--format", "csv", env={"TMPDIR": "tmp"}).stdout
    header, *rows = csv.reader(io.StringIO(text))
    assert not list((ebs.folder / "tmp").iterdir())
    rank, depth, own = (header.index(name) for name in ("rank", "depth", "self"))
    sums = [0] * 6
    for row in rows:
        sums[int(row[rank])] += int(row[own]) if row[depth] == "0" else 0
    assert sums == [10000 * MS] * 6

    nowhere = {"TMPDIR": "missing"}
    assert "set TMPDIR" in ebs(*report, "--format", "csv", env=nowhere, status=1).stderr
    assert len(ebs.json(*report, "--limit", 50, env=nowhere)) == 50


@pytest.mark.parametrize("kind", ["pprof", "folded"])
def test_a_stand_in_is_not_added_to_the_event_that_it_stood_for(ebs, kind):
    cycles = {"name": "cycles", "requested": "cycles", "period": 7}
    Script([CLOCK]).sample("on_a_vm", 2).write(ebs, "job/a.ebs")
    Script([cycles]).sample("on_metal", 3).write(ebs, "job/b.ebs")
    ran = ebs("export", "job", "--event", "cycles", "-o", f"out.{kind}")
    assert read.own_weights(kind, ebs.folder / f"out.{kind}", "cycles") == {"on_metal": 21}
    assert "cycles is in only 1 of the 2 results" in ran.stderr


def test_events_that_differ_only_in_letter_case_are_two(ebs):
    events = [{"name": name, "requested": name, "period": 1} for name in ("ev:p", "ev:P")]
    Script(events).sample("a", 2).sample("b", 3, event=1).write(ebs)
    assert columns(ebs.json("report", "--event", "ev:P"), "function", "self") == [("b", 3)]
    assert ebs("export", "--format", "folded", "--event", "ev:P").stdout == "main;b 3\n"


def test_a_ratio_is_not_made_from_different_sets_of_results(ebs):
    both = Script([CLOCK, FAULTS], rank=0, ratios=[{"name": "cost", "of": 0, "per": 1}])
    both.sample("work", 40).sample("work", 20, event=1).write(ebs, "job/a.ebs")
    Script([CLOCK], rank=1).sample("work", 40).write(ebs, "job/b.ebs")
    report = ("report", "job", "--event", "cost")
    assert columns(ebs.json(*report), "function", "self") == [("work", None)]
    assert columns(ebs.json(*report, "--by", "rank"), "rank", "self") == [(0, 20000)]
    table = ebs(*report).stdout
    assert "cost: not known" in table and "only one of its events" in table
    assert "cost is left out" in ebs("view", "job", "--no-open").stderr


def test_a_rank_with_several_results_is_pointed_out(ebs):
    for name, rank in (("a", 0), ("b", 1), ("c", 1)):
        Script(rank=rank).sample("main").write(ebs, f"job/{name}.ebs")
    for option in ("--imbalance", "--by=rank"):
        said = ebs("report", "job", option).stderr
        assert "rank 1 has several results, such as job/b.ebs and job/c.ebs" in said
    assert not ebs("report", "job/a.ebs", "job/b.ebs", "--by=rank").stderr


def test_a_killed_job_gets_a_few_notices_not_one_for_each_rank(ebs):
    for rank in range(13):
        Script(rank=rank, complete=False, lost=2).sample("main").write(ebs, f"job/{rank}.ebs")
    lines = ebs("export", "job", "--format", "folded").stderr.splitlines()
    assert "job/0.ebs and 12 more lost 26 records" in lines[0]
    assert [line.split(": ")[2] for line in lines[1:-1]] == [f"job/{n}.ebs" for n in range(10)]
    assert "and 3 more" in lines[-1]


def test_a_bad_file_is_left_out_of_a_folder_whose_results_were_also_named(ebs):
    Script().sample("main", 5).write(ebs, "job/a.ebs")
    (ebs.folder / "job/b.ebs").touch()
    assert ebs.json("report", "job/a.ebs", "job")[0]["samples"] == 5


def test_a_rank_that_was_not_sampling_an_event_is_no_part_of_its_imbalance(ebs):
    for rank, faults in enumerate([2, 4]):
        script = Script([CLOCK, FAULTS], rank=rank).sample("work", 6)
        script.sample("work", faults, event=1).write(ebs, f"job/{rank}.ebs")
    Script([CLOCK], rank=2).sample("work", 3).write(ebs, "job/2.ebs")
    Script([CLOCK, FAULTS], rank=3, end=0).write(ebs, "job/never-on.ebs")
    assert columns(ebs.json("report", "job", "--imbalance"), "event", "min", "mean", "max") == [
        ("cpu-clock", 3 * MS, 5 * MS, 6 * MS),
        ("page-faults", 200, 300, 400),
    ]


def test_threads_of_one_rank_in_two_results_are_told_apart(ebs):
    for name, rank in (("a", 0), ("b", 1), ("c", 1)):
        Script(rank=rank).switch(0, "running").write(ebs, f"job/{name}.ebs")
    assert "job/c.ebs" in ebs("threads", "job").stdout
    assert "job/b.ebs" not in ebs("threads", "job/a.ebs", "job/b.ebs").stdout


def test_an_export_names_the_results_whose_waits_have_no_stacks(ebs):
    Script(switch_stacks=True).switch(0, "blocked", "main").write(ebs, "job/a.ebs")
    Script().write(ebs, "job/b.ebs")
    export = ("export", "job", "--format", "folded", "--event", "off-cpu")
    assert "no stacks" not in ebs(*export).stderr
    Script().switch(0, "blocked").write(ebs, "job/c.ebs")
    assert "job/c.ebs: waits have no stacks" in ebs(*export).stderr
