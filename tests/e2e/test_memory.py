"""Which data is slow, and which cache lines threads fight over. All with the timer's registers,
but for the PMU's snoop data, which comes from a perf.data file that the test makes."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import SOURCE, finish, needs_two_cpus
from perf_files import Event, perf, perf_data, words
from profiles import WORKLOADS, needs

COLUMNS = ["data", "line_address", "kind", "threads", "offsets", "self_pct", "address_source"]


def record(ebs, way, *options, events="cpu-clock"):
    """Returns the workload's truth."""
    run = ["run", "-o", "r.ebs", "--events", events, "--addresses", "--rate", 4000, *options]
    return json.loads(ebs(*run, "--", ebs.workload("sharing"), way, 0.4).stdout)


def line_of(text):
    lines = (WORKLOADS / "sharing.c").read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if text in line)


def test_a_loop_that_misses_the_cache_is_blamed_on_its_array_and_line(user_ebs):
    record(user_ebs, "array")
    rows = user_ebs.json("report", "r.ebs", "--by", "data,line", "--focus", "read_large")
    worst = rows[0]
    assert (worst["data"], worst["data_kind"], worst["data_module"]) == (
        "large",
        "variable",
        "sharing",
    )
    assert (worst["function"], worst["line_number"]) == ("read_large", line_of("large[own >> 40]"))
    assert worst["address_source"] == "registers" and worst["self_pct"] > 60

    shares = user_ebs.shares("r.ebs", "--by", "data", key="data")
    assert sum(shares.values()) == pytest.approx(100, abs=0.1)
    (notice,) = [text for text in user_ebs.info("r.ebs")["notices"] if "registers" in text]
    said = float(re.search(r"(\d+)% of", notice)[1])
    assert said == pytest.approx(100 - shares["[no address]"], abs=2)


def test_each_page_fault_has_its_address(user_ebs):
    every = ["--sample-after", 1, "--calibrate", "none", "--stacks", "none"]
    run = ["run", "-o", "r.ebs", "--events", "page-faults", "--addresses", *every]
    user_ebs(*run, "--", user_ebs.workload("call_tree"), 5, 20000)
    rows = user_ebs.json("report", "r.ebs", "--by", "cache-line,data,function")
    rows = [row for row in rows if row["function"] == "descend"]
    pages = sorted(int(row["cache-line"], 16) for row in rows)
    assert len(pages) == 25 and len({b - a for a, b in zip(pages, pages[1:])}) == 1
    assert {(row["data"], row["address_source"]) for row in rows} == {("[heap]", "fault")}
    assert "loads from stores" in user_ebs("sharing", "r.ebs", status=1).stderr


def test_data_has_a_node_where_the_kernel_has_nodes(user_ebs):
    """A page's node can be asked for only while its process lives."""
    run = ["run", "-o", "r.ebs", "--events", "cpu-clock", "--addresses", "--max-samples", 800]
    user_ebs(*run, "--terminate", "--", user_ebs.workload("sharing"), "array", 60)
    rows = user_ebs.json("report", "r.ebs", "--by", "data,node")
    found = {row["node"] for row in rows if row["data"] == "large"} - {None}
    nodes = {int(path.name[4:]) for path in Path("/sys/devices/system/node").glob("node[0-9]*")}
    assert found <= nodes and bool(found) == bool(nodes)


@needs_two_cpus
@pytest.mark.alone
@pytest.mark.parametrize(
    "way, data, function",
    [
        ("global", "counters", "count_atomically"),
        ("plain", "counters", "count_plainly"),
        ("heap", "[heap]", "count_atomically"),
        ("processes", None, "count_atomically"),
    ],
)
def test_two_counters_in_one_line_are_found_and_named(user_ebs, way, data, function):
    truth = record(user_ebs, way)
    (line,) = user_ebs.json("sharing", "r.ebs")
    assert [line[column] for column in COLUMNS if column != "self_pct"] == [
        *(data or line["data"], truth["line"], "false", 2, "0 8", "registers")
    ]
    assert line["self_pct"] > 30
    uses = user_ebs.json("sharing", "r.ebs", "--accesses")
    assert {(use["function"], use["size"]) for use in uses} == {(function, 8)}
    assert len({(use["thread"], use["offset"]) for use in uses}) == 2
    assert sum(use["self_pct"] for use in uses) == pytest.approx(line["self_pct"], abs=0.01)
    by_line = user_ebs.shares("r.ebs", "--by", "cache-line", key="cache-line")
    assert by_line[truth["line"]] == pytest.approx(line["self_pct"], abs=0.01)
    if way == "global":
        assert {use["data"] for use in uses} == {"counters.left", "counters.right"}
        assert {use["line"].rpartition(":")[2] for use in uses} == {str(line_of("__atomic_fetch"))}
        assert "false sharing" in user_ebs("sharing", "r.ebs").stdout
        assert user_ebs.json("sharing", "r.ebs", "--thread", uses[0]["thread"]) == []


@needs_two_cpus
@pytest.mark.alone
def test_one_counter_is_true_sharing(user_ebs):
    record(user_ebs, "same")
    (line,) = user_ebs.json("sharing", "r.ebs")
    assert (line["data"], line["kind"], line["offsets"]) == ("counters", "true", "0")


@needs_two_cpus
@pytest.mark.parametrize("way", ["padded", "table", "once", "one-cpu"])
def test_what_costs_nothing_is_not_listed(user_ebs, way):
    record(user_ebs, way)
    rows = user_ebs.json("report", "r.ebs", "--by", "data,thread")
    touching = {row["thread"] for row in rows if row["data"].startswith(("counters", "table"))}
    assert len(touching) == 2
    assert user_ebs.json("sharing", "r.ebs") == []
    assert user_ebs("sharing", "r.ebs").stdout.startswith("No cache line")


def test_snoop_data_finds_a_line_whose_stores_were_not_sampled(ebs):
    load, hit, modified = 0x2, 0x4 << 19, 0x10 << 19
    event = Event("mem-loads", 0x1CD, 4, more=("address", "weight", "source"))
    records = [event.comm("app"), event.other(7, struct.pack("<iiiiQ", 7, 7, 8, 7, 1), 1)]
    for time in range(10, 30):
        thread = time % 2
        for address, snoop in ((0x1000 + 8 * thread, modified), (0x2000, modified), (0x3000, hit)):
            fields = dict(address=words(address), weight=words(200), source=words(load | snoop))
            tid = struct.pack("<ii", 7, 7 + thread)
            records.append(event.sample(1000 * time, 0x400000, cpu=thread, tid=tid, **fields))
    (ebs.folder / "perf.data").write_bytes(perf_data([event], records))
    lines = ebs.json("sharing", "perf.data")
    assert [
        (row["line_address"], row["kind"], row["hitm"], row["address_source"]) for row in lines
    ] == [
        ("0x1000", "false", 20, "pmu"),
        ("0x2000", "true", 20, "pmu"),
    ]


@needs("perf")
def test_perf_reads_the_exported_addresses(ebs):
    truth = record(ebs, "one-cpu")
    ebs("export", "r.ebs", "-o", "perf.data")
    addresses = perf(ebs.folder, "script", "-f", "-G", "-F", "addr").split()
    ours = ebs.shares("r.ebs", "--by", "data", key="data", column="samples")
    assert addresses.count(truth["line"][2:]) == ours["counters.left"] > 0


@pytest.mark.parametrize("command", ["sharing", "report --by data", "report --by cache-line"])
def test_a_result_without_addresses_says_how_to_record_one(ebs, command):
    shutil.copy(SOURCE / "tests/formats/v1.ebs", ebs.folder / "r.ebs")
    assert "--config memory-access" in ebs(*command.split(), "r.ebs", status=1).stderr


@pytest.mark.parametrize(
    "events, cause", [("none", "needs samples"), ("context-switches", "none of these")]
)
def test_addresses_need_an_event_that_has_them(ebs, events, cause):
    assert cause in ebs("run", "--addresses", "--events", events, "--", "true", status=2).stderr


@needs_two_cpus
@pytest.mark.alone
@pytest.mark.unsanitized
def test_the_manuals_program_is_cured_by_the_advice(user_ebs):
    shutil.copytree(SOURCE / "examples", user_ebs.folder / "examples")
    blocks = re.findall(r"^```sh\n(.*?)^```", (SOURCE / "docs/memory.md").read_text(), re.M | re.S)
    path = {"PATH": f"{user_ebs.programs}:/usr/bin:/bin"}
    shown = [finish(user_ebs.spawn("sh", "-ec", block, env=path)).stdout for block in blocks[-2:]]
    assert "false sharing" in shown[0] and "totals.received" in shown[0]
    assert "No cache line" in shown[1]
