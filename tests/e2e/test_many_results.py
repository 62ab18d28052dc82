"""Reading many results at once: their size, and the ways in which they can differ."""

import csv
import io

import pytest
from scripted import MS, Script, columns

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
