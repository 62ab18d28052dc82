"""Every reading command says what a result is missing, and why one is empty."""

import pytest
from scripted import CLOCK, MS, Script, columns


@pytest.mark.parametrize(
    "dropped, settings, words",
    [
        (0, {}, "no records lost"),
        (4, {}, "4 samples dropped by the kernel"),
        (3, {"lost": 3}, "3 records lost (3 among the samples)"),
        (4, {"lost": 3}, "3 records lost (3 among the samples), 1 sample dropped by the kernel"),
        (0, {"complete": False}, "an unknown number of records missing"),
    ],
)
def test_no_loss_is_claimed_only_where_it_is_known(ebs, dropped, settings, words):
    Script([{**CLOCK, "lost": dropped}], **settings).sample("main").write(ebs)
    assert f"\n{words}; 100.0% of stacks" in ebs("report").stdout
    assert f"\nlost       {words if dropped or settings else 'nothing'}\n" in ebs("info").stdout
    assert ebs.info()["dropped_samples"] == dropped - settings.get("lost", 0)
    if dropped:
        assert words in ebs("report", "--format", "csv").stderr
        assert f"lost {dropped} records" in ebs("export", "--format", "folded").stderr


def damage(ebs, *sizes):
    path = ebs.folder / ebs.make_result("r000.ebs", *sizes)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def test_damage_is_a_loss_of_unknown_size(ebs):
    damage(ebs, "--samples", 100000, "--switches", 0)
    for command in ("report", "info"):
        assert "an unknown number of records missing" in ebs(command).stdout
    damage(ebs, "--samples", 0, "--switches", 20000)
    assert "records missing" in ebs("report", "--event", "off-cpu", "--by", "thread").stdout


def test_diff_names_the_rank_that_lost_samples(ebs):
    for rank, dropped in enumerate([0, 4]):
        Script([{**CLOCK, "lost": dropped}], rank=rank).sample("main").write(ebs, f"job/{rank}.ebs")
    assert "job/1.ebs lost samples" in ebs("diff", "job", "job").stderr


def test_a_run_that_was_never_resumed_says_so_everywhere(ebs):
    ebs("run", "--events", "cpu-clock", "--paused", "-o", "paused.ebs", "--", "true")
    assert "because sampling was never on" in ebs("report").stdout
    assert "sampling   never on" in ebs("info").stdout
    for command in ("report --format csv", "threads", "timeline", "switches", "export -o x.db"):
        assert "paused.ebs: sampling was never on" in ebs(*command.split()).stderr
    assert "never on" in ebs("annotate", status=1).stderr
    assert "never on" in ebs("report", "--at", "1ms", status=2).stderr
    kernel = ebs.info()["events"][0]["kernel"]
    Script([{**CLOCK, "kernel": kernel}]).sample("main").write(ebs, "good.ebs")
    for sides in (("good.ebs", "paused.ebs"), ("paused.ebs", "good.ebs")):
        refused = ebs("diff", *sides, status=1)
        assert "nothing to compare in paused.ebs" in refused.stderr and not refused.stdout


def test_a_wait_that_began_earlier_has_time_but_is_no_switch(ebs):
    script = Script().switch(0, "running").switch(10, "blocked").switch(30, "in")
    script.switch(50, "blocked").switch(55, "in").write(ebs)
    report = ("report", "--by", "thread", "--from", "20ms", "--event")
    assert columns(ebs.json(*report, "off-cpu"), "samples", "self") == [(2, 15 * MS)]
    assert columns(ebs.json(*report, "switches"), "samples", "self") == [(1, 1)]
