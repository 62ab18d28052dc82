"""The words of a command line: the command's name, and its operands after `--`."""

import pytest
from scripted import Script

READERS = [
    ["report"],
    ["info"],
    ["threads"],
    ["timeline"],
    ["switches"],
    ["annotate", "--function", "main"],
    ["export", "--format", "folded", "-o", "out"],
    ["view", "-o", "out.html"],
    ["diff", "r000.ebs"],
]


@pytest.mark.parametrize("command", READERS, ids=lambda command: command[0])
def test_the_newest_result_does_not_stand_in_for_the_one_named(ebs, command):
    Script().sample("main").write(ebs)
    refused = ebs(*command, "--", "-absent.ebs", status=None)
    assert refused.returncode in (1, 2) and "-absent.ebs" in refused.stderr
    assert "unknown option" not in refused.stderr


def test_a_result_may_be_named_like_an_option(ebs):
    Script().sample("wanted").write(ebs, "--before")
    Script().sample("newest").write(ebs)
    assert ebs.shares() == {"newest": 100}
    assert "wanted" in ebs("report", "--", "--before").stdout
    compared = ebs("diff", "--", "--before", "r000.ebs").stdout
    assert "wanted" in compared and "newest" in compared


@pytest.mark.parametrize("command, operand", [("cpus", "index:0"), ("events", "page-faults")])
def test_other_operands(ebs, command, operand):
    assert ebs(command, "--", operand).stdout == ebs(command, operand).stdout != ebs(command).stdout


def test_a_command_without_operands_refuses_them(ebs):
    assert ebs("doctor", "--", "x", status=2).stderr == ebs("doctor", "x", status=2).stderr


@pytest.mark.parametrize(
    "typed, meant", [("record", "run"), ("profile", "run"), ("reprot", "report")]
)
def test_an_unknown_command_gets_the_one_that_was_meant(ebs, typed, meant):
    assert f"did you mean {meant}?" in ebs(typed, "--", "true", status=2).stderr
