"""The replay benchmark's tool. How fast it finds the collector is left to the benchmarks."""

import json

import pytest
from harness import finish


@pytest.mark.parametrize("stacks", ["none", "auto"])
def test_every_replayed_sample_reaches_the_result(ebs, stacks):
    options = ("--claim", 16, "--seconds", 0.2, "--duration", 1, "--stacks", stacks)
    replay = ebs.spawn(ebs.tool("replay"), *options, "--", ebs.workload("split"), 60)
    figures = json.loads(finish(replay).stdout)
    assert figures["samples"] == 16 * 200
    assert (figures["complete_stacks"] > figures["samples"] / 2) == (stacks == "auto")
    assert figures["drain_ns_per_sample"] > 0
