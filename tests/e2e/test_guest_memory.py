"""Addresses from registers on arm64. Only when it counts instructions does QEMU take an interrupt
anywhere but after a branch."""

import guest
import pytest

pytestmark = [pytest.mark.guest, pytest.mark.unsanitized]


def test_counters_are_named_from_the_registers_of_timer_and_pmu_samples():
    commands = {
        event: guest.record(
            f"--events {event} --addresses --stacks none",
            "sharing plain 0.3",
            "report --by data,function",
            runner="as-user",
        )
        for event in ("cpu-clock", "cycles")
    }
    for outcome in guest.boot(commands, "--icount").values():
        _, _, rows = outcome.json()
        rows = [row for row in rows if row["function"] == "count_plainly" and row["data_kind"]]
        counters = [row for row in rows if row["data"].startswith("counters.")]
        assert {row["data"] for row in counters} == {"counters.left", "counters.right"}
        assert {row["address_source"] for row in rows} == {"registers"}
        assert sum(row["samples"] for row in counters) > 0.95 * sum(row["samples"] for row in rows)
