"""`ebs diff` on results whose every sample is known. Error rates: tests/unit/statistics.c."""

import random

import pytest
from scripted import CLOCK, FAULTS, Script, columns


def result(ebs, name, counts, events=(FAULTS,), **settings):
    script = Script(events, **settings)
    for function, count in counts.items():
        script.sample([function], count)
    return script.write(ebs, name)


def flagged(ebs, *arguments):
    return [row["function"] for row in ebs.json("diff", *arguments) if row["significant"]]


def test_changes_are_in_events_not_shares(ebs):
    a = result(ebs, "a.ebs", {"same": 1000, "grows": 1000, "goes": 3})
    b = result(ebs, "b.ebs", {"same": 1000, "grows": 1300, "comes": 100})
    rows = ebs.json("diff", a, b)
    assert list(rows[0])[:3] == ["function", "module", "event"]
    assert columns(rows, "function", "before", "after", "change_pct", "significant") == [
        ("[total]", 200300, 240000, 19.82, True),
        ("grows", 100000, 130000, 30, True),
        ("comes", 0, 10000, None, True),
        ("goes", 300, 0, -100, False),
        ("same", 100000, 100000, 0, False),
    ]
    assert "3 of 5 rows changed" in ebs("diff", a, b).stdout


def test_another_period_is_no_change(ebs):
    a = result(ebs, "a.ebs", {"work": 5000}, [{**FAULTS, "period": 10}])
    b = result(ebs, "b.ebs", {"work": 52}, [{**FAULTS, "period": 1000}])
    assert flagged(ebs, a, b) == []


def test_equal_true_counts_flag_nothing(ebs):
    sizes = ("--samples", 5000, "--switches", 0, "--stacks", 1000, "--ranks", 40)
    ebs.make_result(".", *sizes)
    pairs = [(f"rank{n:04}.ebs", f"rank{n + 20:04}.ebs") for n in range(20)]
    assert sum(bool(flagged(ebs, *pair)) for pair in pairs) <= 1


def test_functions_match_across_rebuilds(ebs):
    old = {"work.isra.0": 500, "f(int) [clone .cold]": 50, "0x100": 300, "libc!0x40": 200}
    new = {"work.constprop.3": 500, "f(int)": 50, "0x180": 300, "libc!0x80": 200}
    a = result(ebs, "a.ebs", old, module="app-1.0", build="aa")
    b = result(ebs, "b.ebs", new, module="app-1.1", build="bb")
    assert sorted(columns(ebs.json("diff", a, b)[1:], "function", "module", "change_pct")) == [
        ("[unnamed]", "app-1.1", 0),
        ("[unnamed]", "libc", 0),
        ("f(int)", "app-1.1", 0),
        ("work", "app-1.1", 0),
    ]
    c = result(ebs, "c.ebs", {**old, "0x100": 600}, module="app-1.0", build="aa")
    assert "app-1.0+0x100" in flagged(ebs, a, c)


def test_several_runs_allow_for_noise_between_runs(ebs):
    seeded = random.Random(1)

    def side(name, steady, noisy):
        counts = [{"steady": steady + seeded.randint(-50, 50), "noisy": n} for n in noisy]
        return [result(ebs, f"{name}/{i}.ebs", each) for i, each in enumerate(counts)]

    before = side("old", 10000, [2000, 3000, 2400, 2900, 2100])
    after = side("new", 13000, [3100, 2200, 2900, 2500, 3000])
    assert "noisy" in flagged(ebs, before[0], after[0])
    assert flagged(ebs, "--before", *before, "--after", *after) == ["[total]", "steady"]
    assert columns(ebs.json("diff", "old", "new")[2:], "before", "after") == [(248000, 274000)]

    gate = ("diff", "--before", *before, "--after", *after, "--fail-above")
    assert "steady" in ebs(*gate, "25", status=3).stderr
    ebs(*gate, "35%")
    ebs("diff", "new", "old", "--fail-above", "0")


def test_the_ranks_of_a_job_are_one_run(ebs):
    for job, count in (("old", 500), ("new", 650)):
        for rank in range(4):
            result(ebs, f"{job}/{rank}.ebs", {"work": count * (rank + 1)}, rank=rank)
    total = ebs.json("diff", "old", "new")[0]
    assert (total["before"], total["after"], total["significant"]) == (500000, 650000, True)


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"events": [CLOCK]}, "no event in common: a.ebs has page-faults, and b.ebs has cpu-clock"),
        ({"complete": False}, "b.ebs: the result is incomplete"),
        ({"events": [{**FAULTS, "kernel": False}]}, "in a.ebs includes kernel code"),
    ],
)
def test_results_that_cannot_be_compared(ebs, settings, words):
    a, b = result(ebs, "a.ebs", {"work": 9}), result(ebs, "b.ebs", {"work": 9}, **settings)
    refused = ebs("diff", a, b, status=1)
    assert words in refused.stderr and not refused.stdout


@pytest.mark.parametrize(
    "arguments",
    ["", "a.ebs", "a.ebs a.ebs a.ebs", "--before a.ebs", "--before --after a.ebs"]
    + ["a.ebs a.ebs --fail-above -5", "a.ebs a.ebs --event cycles"],
)
def test_wrong_usage(ebs, arguments):
    result(ebs, "a.ebs", {"work": 9})
    assert len(ebs("diff", *arguments.split(), status=2).stderr.splitlines()) == 1
