"""Probes on arm64, whose return address is in a register at a function's entry, and on a kernel
from before Linux 6.12, which needs another way to keep probes in forked children."""

import guest
import pytest

pytestmark = [pytest.mark.guest, pytest.mark.unsanitized]

EVENTS = ("uprobe:probed:handle", "usdt:probed:shop:order")


@pytest.fixture(scope="module")
def results():
    commands = {
        event: f"ebs run --events {event} -o r.ebs -- probed 20 0.005 3 >/dev/null;"
        " ebs report --around handle --format json r.ebs"
        for event in EVENTS
    }
    commands["left"] = "mkdir t; mount -t tracefs none t; cat t/uprobe_events"
    return guest.boot(commands)


@pytest.mark.parametrize("event", EVENTS)
def test_every_hit_has_its_caller(results, event):
    (rows,) = results[event].json()
    callers = {row["function"]: row["total"] for row in rows if row["relation"] == "caller"}
    assert callers == {"from_web": 160, "from_phone": 40}


def test_no_definition_is_left(results):
    assert (results["left"].status, results["left"].stdout) == (0, "")
