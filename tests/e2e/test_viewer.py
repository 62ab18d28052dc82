"""`ebs view` and its page. Every figure on the page is compared with the command line's."""

import re
import socket
import sys
from pathlib import Path

import pytest
from harness import CPUS, Ebs, finish, needs_root, wait_until
from pytest import approx
from scripted import CLOCK, Script

pytestmark = pytest.mark.slow

NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "BROWSER": ""}
TALL = {"width": 1440, "height": 2400}
EVENTS = ["cpu-clock", "page-faults", "switches", "off-cpu", "wall"]
HOSTILE = '</script><b>";\n<!--<img src=x onerror=alert(1)>\udcff'


def view(ebs, *arguments, name="page.html"):
    ebs("view", "--no-open", "-o", name, *arguments)
    return ebs.folder / name


@pytest.fixture(scope="module")
def made(programs, tmp_path_factory):
    """A made-up result, which has everything that a result can have whoever runs the tests."""
    ebs = Ebs(programs, tmp_path_factory.mktemp("made"))
    sizes = ["--seconds=4", "--functions=30", "--stacks=300"]
    ebs.make_result("made.ebs", *sizes, "--faults", "--lost", "--switch-stacks")
    ebs.page = view(ebs)
    return ebs


@pytest.fixture(scope="module")
def real(programs, tmp_path_factory):
    """Two threads that split their time 50:30:20 and preempt each other on one CPU."""
    ebs = Ebs(programs, tmp_path_factory.mktemp("real"))
    pinned = ["taskset", "-c", CPUS[0], ebs.workload("split"), 0.4, 2]
    ebs("run", "--events", "cpu-clock", "--", *pinned)
    ebs.page = view(ebs)
    ebs.threads = ebs.json("threads")
    return ebs


def percent(text):
    return float(text.split("%")[0])


def seconds(state, field):
    return [float(end) for end in state[field].split(",")]


def assert_table_is_report(browser, ebs, event, *filters):
    """The table by function, which is on the screen whole, against `report`."""
    reported = [row for row in ebs.json("report", "--event", event, *filters) if row["total"]]
    shown = [row for row in browser.rows() if row[f"total:{event}"]]
    shown = [row for row in shown if row["name"] != "[truncated]"]  # `report` has it in trees
    assert reported
    for part in ("self", "total"):
        # `wall` rounds each sample's share to a nanosecond.
        assert {(row["name"], row["module"]): row[f"{part}:{event}"] for row in shown} == approx(
            {(row["function"], row["module"] or ""): row[part] for row in reported},
            rel=1e-5 if event == "wall" else 0,
            abs=100 if event == "wall" else 0,
        )
    assert browser.total() == approx(sum(row["self"] for row in reported), rel=1e-9)


def test_a_real_recording_shows_its_known_split(browser, real):
    browser.open(real.page, viewport=TALL)
    browser("click", "#tab-table")
    assert_table_is_report(browser, real, "cpu-clock")
    shares = {row["name"]: 100 * row["total:cpu-clock"] / browser.total() for row in browser.rows()}
    assert [shares[name] for name in ("heavy", "medium", "light")] == approx([50, 30, 20], abs=9)
    assert f"{real.info()['samples']:,} samples" in browser.text("#facts")
    assert "split 0.4 2" in browser.text("h1")


def test_a_dragged_time_and_a_clicked_thread_filter_like_the_options(browser, real):
    thread = real.threads[1]["thread"]
    browser.open(real.page, "tab=table", viewport=TALL)
    whole = browser.total()
    lane = f"thread:{thread}"
    browser.drag(browser.point(lane, 0.2), browser.point(lane, 0.7))
    browser("click", f'[data-key="{lane}"] .choose')
    state = browser.state(lambda fields: "lanes" in fields)
    start, end = state["range"].split(",")
    filters = ["--from", start, "--to", end, "--thread", thread]
    assert_table_is_report(browser, real, "cpu-clock", *filters)
    assert browser.total() < 0.6 * whole
    browser("keyboard.press", "Escape")
    assert browser.total() == whole


def test_the_tooltip_gives_the_figures_of_the_timeline_command(browser, real):
    thread = real.threads[1]["thread"]
    start = round(real.threads[1]["start_s"] + 0.2, 1)
    row = ["--from", f"{start:.1f}", "--to", f"{start + 0.1:.1f}", "--interval", "100ms"]
    fragment = f"view={start - 0.1:.1f},{start + 0.2:.1f}&range={row[1]},{row[3]}"
    browser.open(real.page, fragment, viewport=TALL)

    (expected,) = real.json("timeline", "--by", "thread", "--thread", thread, *row)
    tip = browser.hover(*browser.point(f"thread:{thread}"))
    for term, column in (("Running", "cpu"), ("Waiting", "waiting"), ("Preempted", "preempted")):
        assert percent(tip[term]) == approx(expected[f"{column}_pct"], abs=0.06)
    assert percent(tip["Preempted"]) > 10
    assert float(tip["Time"].split()[0]) == approx(start + 0.05, abs=0.001)

    (expected,) = real.json("timeline", "--by", "cpu", "--cpu", CPUS[0], *row)
    tip = browser.hover(*browser.point(f"cpu:{CPUS[0]}"))
    assert percent(tip["Average"]) == approx(expected["average_pct"], abs=0.06)
    assert percent(tip["Maximum"]) == approx(expected["maximum_pct"], abs=0.06)


def test_the_time_of_day_is_the_recordings_not_the_browsers(browser, made):
    browser.open(made.page, "view=1,2", timezoneId="Asia/Tokyo")
    assert browser.hover(*browser.point("cpu:0"))["Time of day"][:10] in (
        "00:00:01.5",
        "00:00:01.4",
    )


def hover_over_a_wait(browser, page, switch):
    """The tooltips of the wait that a switch began, and of the slice that it ended."""
    start, lane = switch["time_s"], f"thread:{switch['thread']}"
    browser.open(page, f"view={start:.7f},{start + switch['off_s']:.7f}", viewport=TALL)
    wait = browser.hover(*browser.point(lane, 0.1))
    browser.go(f"view={start - 1e-6:.7f},{start:.7f}")
    return wait, browser.hover(*browser.point(lane, 0.98))


def test_a_slice_tells_what_the_switches_command_tells(browser, made):
    switches = made.json("switches", "--from", "1", "--to", "1.1", "--min-off", "1ms")
    switch = next(row for row in switches if row["woken_by"] == "thread" and row["next_tid"])
    wait, ran = hover_over_a_wait(browser, made.page, switch)
    assert (ran["CPU"], ran["Ended by"]) == (str(switch["cpu"]), switch["reason"])
    assert ran["Ran next"] == wait["Ran next"] == f"{switch['next_name']} ({switch['next_tid']})"
    assert wait["Woken by"].startswith(f"{switch['woken_by_name']} ({switch['woken_by_tid']})")
    assert wait["Resumed on CPU"] == str(switch["resumed_cpu"])


@needs_root
def test_real_waits_have_their_waker_and_their_stacks(browser, ebs):
    ebs("run", "--switch-stacks", "--", ebs.workload("ping_pong"), 40, 0.002)
    page = view(ebs)
    switches = ebs.json("switches", "--thread", "ping", "--min-off", "1ms")
    switch = next(row for row in switches if row["woken_by_name"] == "pong")
    wait, _ = hover_over_a_wait(browser, page, switch)
    assert wait["Woken by"].startswith(f"pong ({switch['woken_by_tid']})")
    browser.go("tab=table&event=off-cpu&search=play")
    (row,) = [row for row in ebs.json("report", "--event", "off-cpu") if row["function"] == "play"]
    assert [r["total:off-cpu"] for r in browser.rows() if r["name"] == "play"] == [row["total"]]


def test_zoomed_in_each_slice_has_its_threads_colour_and_each_sample_a_mark(browser, made):
    first, second = made.json("switches", "--cpu", "1", "--from", "0.6", "--to", "0.7")[:2]
    start, end = first["time_s"], second["time_s"]
    browser.open(made.page, f"view={2 * start - end:.7f},{end:.7f}", viewport=TALL)
    colours = []
    for share, switch in ((0.499, first), (0.98, second)):
        colours.append(browser.pixel(*browser.point("cpu:1", share - 0.002, down=5)))
        lane = f"thread:{switch['thread']}"
        assert browser.pixel(*browser.point(lane, share - 0.002, down=5)) == colours[-1]
    assert colours[0] != colours[1]

    browser.go("view=0.5,1")
    taken = float(browser.hover(*browser.point("cpu:1", 0.3, down=21))["Taken at"].split()[0])
    around = ["--from", f"{taken:.7f}", "--to", f"{taken + 1e-7:.7f}", "--event", "cpu-clock"]
    (leaf,) = [row for row in made.json("report", *around) if row["self"]]
    assert browser.text("#tooltip li >> nth=0") == leaf["function"]
    browser.go(f"view={taken - 1e-5:.7f},{taken + 1e-5:.7f}")
    marked, beside = (browser.pixel(*browser.point("cpu:1", x, down=21)) for x in (0.5, 0.45))
    assert sum(marked) < 200 and beside == [255, 255, 255]


def test_wheel_keys_and_drags_zoom_and_pan(browser, made):
    def after(*calls):
        before = browser.state(lambda _: True).get("view")
        for call in calls:
            browser(*call)
        state = browser.state(lambda fields: fields.get("view") != before)
        return seconds(state, "view") if "view" in state else None

    browser.open(made.page)
    x, y = browser.point("cpu:0", 0.25)
    assert after(("mouse.move", x, y), ("mouse.wheel", 0, -500)) == approx([0.75, 1.75], abs=0.01)
    assert after(("keyboard.press", "d")) == approx([0.9, 1.9], abs=0.01)
    assert after(("keyboard.press", "ArrowLeft")) == approx([0.75, 1.75], abs=0.01)
    pan = [("keyboard.down", "Shift"), ("mouse.down",)]
    pan += [("mouse.move", *browser.point("cpu:0", 0.75)), ("mouse.up",), ("keyboard.up", "Shift")]
    assert after(*pan) == approx([0.25, 1.25], abs=0.01)
    assert after(("mouse.move", x, y), ("keyboard.press", "w")) == approx([1 / 3, 1], abs=0.01)
    assert after(("keyboard.press", "0")) is None
    assert browser.text("#view-length") == "4 s"


@pytest.mark.parametrize("event", EVENTS)
def test_every_event_sums_as_report_does(browser, made, event):
    browser.open(made.page, "tab=table", viewport=TALL)
    browser("selectOption", "#event", event)
    assert_table_is_report(browser, made, event)
    browser.go(f"tab=table&event={event}&range=1.2345,2.5&lanes=process:4000.1,cpu:1,cpu:2")
    filters = ["--from", "1.2345", "--to", "2.5", "--pid", "4000", "--cpu", "1,2"]
    assert_table_is_report(browser, made, event, *filters)


def test_waits_split_by_reason(browser, made):
    browser.open(made.page, "event=off-cpu")
    rows = made.json("report", "--event", "off-cpu")
    for reason in ("preemption", "synchronization"):
        browser("selectOption", "#reason", reason)
        assert browser.total() == sum(row[f"self_{reason}"] for row in rows)


@pytest.mark.parametrize("tree", ["top-down", "bottom-up"])
def test_trees_open_to_the_rows_of_report(browser, made, tree):
    def paths(rows, name, *columns):
        found, path = {}, []
        for row in rows:
            path[row["depth"] :] = [row[name]]
            found[tuple(path)] = [row[column] for column in columns]
        return found

    browser.open(made.page, f"tab={tree}", viewport=TALL)
    before = len(browser.rows())
    browser("click", '#grid-body [aria-expanded="false"] .fold >> nth=0')
    for key in ("ArrowRight", "ArrowRight"):
        browser("keyboard.press", key)
    shown = paths(browser.rows(), "name", "self:cpu-clock", "total:cpu-clock")
    rows = made.json("report", "--tree", tree, "--event", "cpu-clock")
    reported = paths(rows, "function", "self", "total")
    assert max(map(len, shown)) >= 2 and len(shown) >= before
    with_self = {path: sums for path, sums in shown.items() if sums[0]}
    assert with_self == {path: reported[path] for path in with_self}


def test_the_table_sorts_by_events_and_ratios(browser, made):
    browser.open(made.page, "tab=table", viewport=TALL)
    for column in ("self:page-faults", "total:ns_per_fault"):
        for falling in (True, False):
            browser("click", f'#grid-head [data-column="{column}"] button')
            values = [row[column] for row in browser.rows()]
            known = [value for value in values if value is not None]
            assert values[: len(known)] == sorted(known, reverse=falling) and len(set(known)) > 10


@pytest.mark.parametrize("part", ["self", "total"])
def test_a_ratio_of_few_samples_is_empty_as_in_report(browser, made, part):
    browser.open(made.page, "tab=table&range=0,0.5", viewport=TALL)
    rows = made.json("report", "--event", "ns_per_fault", "--to", "0.5")
    ratios = {row["function"]: row[part] for row in rows}
    shown = {row["name"]: row[f"{part}:ns_per_fault"] for row in browser.rows()}
    assert shown == approx({name: ratios.get(name) for name in shown})
    assert None in shown.values() and any(shown.values())


def test_the_flame_graph_searches_and_zooms(browser, made):
    browser.open(made.page)
    flame = browser.box("#flame-canvas")
    third_row = (flame["x"] + flame["width"] / 2, flame["y"] + 47)
    tip = browser.hover(*third_row)
    name = browser.text("#tooltip h3")
    rows = made.json("report", "--tree", "top-down", "--event", "cpu-clock")
    (row,) = [row for row in rows if (row["function"], row["depth"]) == (name, 1)]
    assert percent(tip["Total"].split("(")[1]) == approx(row["total_pct"], abs=0.06)

    picture = "document.getElementById('flame-canvas').toDataURL()"
    plain = browser("evaluate", picture)
    browser("keyboard.press", "/")
    browser("keyboard.type", "SPLIT_page")
    total = made.shares("--event", "cpu-clock", column="total_pct")["split_page_10"]
    assert percent(browser.text("#total")) == approx(total, abs=0.06)
    assert browser("evaluate", picture) != plain

    browser("mouse.click", *third_row)
    browser.hover(flame["x"] + flame["width"] - 2, third_row[1])
    assert browser.text("#tooltip h3") == name
    browser("click", "#tab-bottom-up")
    assert [row["name"] for row in browser.rows()] == ["split_page_10"]


def test_the_url_restores_the_view(browser, made):
    browser.open(made.page)
    browser("click", "#zoom-in")
    browser.drag(browser.point("cpu:0", 0.1), browser.point("cpu:0", 0.4))
    browser("click", '[data-key="cpus:0"] .fold')
    browser("click", '[data-key="thread:4001.1"] .choose')
    browser("click", "#tab-table")
    browser("selectOption", "#event", "wall")
    browser("click", '#grid-head [data-column="name"] button')
    browser("fill", "#search", "_1")
    browser("click", "#theme")
    browser.state(lambda fields: "theme" in fields)
    seen = browser.text("body"), browser.rows(), browser.lanes()
    assert seen[1] and "cpu:0" not in seen[2]
    browser("open", browser("evaluate", "location.href"), {})
    assert (browser.text("body"), browser.rows(), browser.lanes()) == seen
    assert browser("getAttribute", "html", "data-theme") == "dark"


def test_a_garbled_url_gives_the_whole_recording(browser, made):
    browser.open(made.page)
    whole = browser.total()
    browser.go("view=9,x&range=3,1&lanes=thread:1&event=__proto__&tab=%&focus=-4&by=constructor")
    assert browser.total() == whole and browser.text("#view-length") == "4 s"


def test_the_theme_follows_the_system_until_it_is_chosen(browser, made):
    for scheme, is_dark in (("light", False), ("dark", True)):
        browser.open(made.page, colorScheme=scheme)
        place = browser.point("cpu:0", 0.3, down=1)
        assert (sum(browser.pixel(*place)) < 200) == is_dark
        browser("click", "#theme")
        assert (sum(browser.pixel(*place)) < 200) != is_dark


def test_losses_and_the_recording_are_in_plain_sight(browser, made):
    browser.open(made.page, "tab=recording")
    assert "123 records were lost" in browser.text("#notices")
    assert "123 lost" in browser.text("#facts")
    assert "123 records" in browser.hover(*browser.point("cpu:0", 0.52))["Lost"]
    assert "Lost" not in browser.hover(*browser.point("cpu:1", 0.52))
    for fact in ("node000", "page-faults", "duration", "<activity"):
        assert fact in browser.text("#about")


def test_the_policy_forbids_loading_anything_else(browser, made):
    browser.open(made.page)
    # Firefox lets a local file load other local files whatever its policy, so this is a server.
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.js"
        script = """new Promise(done => {
            addEventListener('securitypolicyviolation', event => done(event.effectiveDirective));
            setTimeout(done, 20000);
            document.head.append(Object.assign(document.createElement('script'), {src: '%s'}));
        })"""
        assert browser("evaluate", script % url, allowed="other.js") == "script-src-elem"
    assert not re.search("https?:", made.page.read_text())


def test_hostile_names_stay_text(browser, ebs):
    ebs.make_result("<b>.ebs", "--name", HOSTILE, "--host", HOSTILE)
    shown = HOSTILE.replace("\n", "\\x0a").replace("\udcff", "\ufffd")
    browser.open(view(ebs), "tab=top-down&lanes=thread:4000.1")
    browser.hover(*browser.point("thread:4000.1"))
    for place in ("h1", "#facts", "#labels", "#chips", "#grid-body", "#tooltip"):
        assert shown in browser("textContent", place)
    browser("click", "#tab-recording")
    assert shown in browser("textContent", "#about")
    assert browser("evaluate", "document.querySelectorAll('b, img').length") == 0


def test_an_empty_result_says_why(browser, ebs):
    ebs("run", "-o", "early.ebs", "--delay", "60s", "--", "true")
    browser.open(view(ebs, "early.ebs"))
    assert "during its delay" in browser.text("#status")
    assert "application-exit" in browser.text("#about")
    rare = ["--events", "page-faults", "--sample-after", "1000000", "--no-switches"]
    ebs("run", "-o", "short.ebs", *rare, "--", "true")
    browser.open(view(ebs, "short.ebs"))
    assert "No sample was taken" in browser.text("#status")


def test_what_was_not_recorded_is_not_shown_as_zero(browser, ebs):
    ebs.make_result("stackless.ebs")
    browser.open(view(ebs, "stackless.ebs", "--event", "off-cpu"))
    assert "--switch-stacks" in browser.text("#obstacle")
    browser("click", "#obstacle button")
    waits = ebs.shares("--event", "off-cpu", "--by", "thread", key="thread", column="self")
    assert {row["module"]: row["self:off-cpu"] for row in browser.rows()} == waits

    ebs.make_result("unswitched.ebs", "--switches=0")
    browser.open(view(ebs, "unswitched.ebs"))
    tip = browser.hover(*browser.point("cpu:0"))
    assert "Samples" in tip and "Average" not in tip
    assert "no utilisation" in browser.text("#notices")


def test_a_damaged_chunk_is_a_loss_of_unknown_size(browser, ebs):
    ebs.make_result("r.ebs", "--switches", 20000, "--samples", 0)
    data = bytearray((ebs.folder / "r.ebs").read_bytes())
    data[len(data) // 2] ^= 0xFF
    (ebs.folder / "r.ebs").write_bytes(data)
    browser.open(view(ebs))
    assert "Records were lost, in" in browser.text("#notices")
    assert "an unknown number lost" in browser.text("#facts")


@pytest.mark.parametrize("complete, words", [(True, "4 lost"), (False, "at least 4 lost")])
def test_samples_that_the_kernel_dropped_count_as_lost(browser, ebs, complete, words):
    Script([{**CLOCK, "lost": 4}], complete=complete).sample("main").write(ebs)
    browser.open(view(ebs))
    assert browser.text("#facts li:last-child") == words


def test_a_page_that_was_cut_short_says_so(browser, made):
    text = made.page.read_text()
    cut = made.folder / "cut.html"
    cut.write_text(text[: text.index('<script type="application/json" data-json="page"')])
    browser.open(cut, allowed="cut short")
    assert "cut short; copy it again" in browser.text("#status")


@pytest.mark.parametrize("event", ["cpu-clock", "switches", "wall"])
def test_the_commands_filters_narrow_the_page(browser, made, event):
    filters = ["--from", "1.5", "--to", "00:00:03", "--thread", "4001,4002", "--cpu", "0-2"]
    made("export", "--format", "html", "-o", "part.html", "--event", event, *filters)
    browser.open(made.folder / "part.html", "tab=table&order=start", viewport=TALL)
    assert_table_is_report(browser, made, event, *filters)
    cpus = ["cpus:0", "cpu:0", "cpu:1", "cpu:2"]
    assert browser.lanes() == [*cpus, "process:4000.1", "thread:4001.1", "thread:4002.1"]
    assert browser.text("#view-length") == "1.5 s"


def test_a_thinned_page_says_so_and_keeps_its_totals(browser, made):
    said = made("view", "--no-open", "--max-detail", "3000", "-o", "thin.html").stderr
    thin = made.folder / "thin.html"
    browser.open(thin, viewport=TALL)
    assert "thinned" in said and "thinned" in browser.text("#notices")
    spans = [
        sum(map(int, re.findall(r'"spans" data-rows="(\d+)', page.read_text())))
        for page in (thin, made.page)
    ]
    assert spans[0] <= 3000 < spans[1] / 5
    for event in EVENTS:
        browser.go(f"tab=table&event={event}")
        assert_table_is_report(browser, made, event)

    browser.go("range=0,4")
    for row in made.json("timeline", "--by", "thread", "--interval", "4s"):
        tip = browser.hover(*browser.point(f"thread:{row['thread']}"))
        assert percent(tip["Running"]) == approx(row["cpu_pct"], abs=0.06)
        assert percent(tip["Runnable"]) == approx(row["runnable_pct"], abs=0.06)
    for row in made.json("timeline", "--by", "cpu", "--interval", "4s"):
        tip = browser.hover(*browser.point(f"cpu:{row['cpu']}"))
        assert percent(tip["Average"]) == approx(row["average_pct"], abs=0.06)


def test_many_results_line_up_by_wall_clock(browser, ebs):
    (ebs.folder / "job").mkdir()
    for rank, host, start in ((0, "a", 0), (1, "b", 2), (2, "a", 1)):
        place = [f"--rank={rank}", f"--host={host}", f"--start={start}", "--seconds=2"]
        ebs.make_result(f"job/{rank}.ebs", *place, "--threads=2", "--processes=1", "--functions=30")
    ebs("view", "--no-open", "job")
    browser.open(ebs.folder / "job.html", "tab=table&order=start", viewport=TALL)
    groups = [key for key in browser.lanes() if key.startswith(("host", "result"))]
    assert groups == ["host:0", "result:0", "result:2", "host:1", "result:1"]
    assert browser.hover(*browser.point("result:1", 0.4))["Running"] == "not recorded"
    assert percent(browser.hover(*browser.point("result:1", 0.6))["Running"]) > 90
    assert_table_is_report(browser, ebs, "cpu-clock", "job")

    browser.go("tab=table&by=rank&range=1.5,2.25")
    filters = ["job", "--by", "rank", "--from", "1.5", "--to", "2.25"]
    ranks = {f"rank {row['rank']}": row["self"] for row in ebs.json("report", *filters)}
    assert {row["name"]: row["self:cpu-clock"] for row in browser.rows()} == ranks
    browser("click", '[data-key="host:0"] .choose')
    assert browser.total() == ranks["rank 0"] + ranks["rank 2"]


def test_a_result_that_the_filters_empty_has_no_lane(browser, ebs):
    ebs.make_result("0.ebs", "--rank=0", "--cpus=1")
    ebs.make_result("1.ebs", "--rank=1", "--cpus=2")
    browser.open(view(ebs, "0.ebs", "1.ebs", "--cpu", "1"))
    assert browser.lanes()[:3] == ["host:0", "result:1", "cpus:1"]
    assert "result:0" not in browser.lanes()


def test_view_opens_the_page_without_a_shell(ebs):
    ebs.make_result("a $(b) 'c'.ebs")
    opener = ebs.folder / "xdg-open"
    opener.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >part && mv part opened\n')
    opener.chmod(0o755)
    path = {"PATH": f"{ebs.folder}:/usr/bin:/bin"}
    page = Path(ebs.folder.resolve(), "a $(b) 'c'.html")

    assert "no display" in ebs("view", env={**NO_DISPLAY, **path}).stderr
    ebs("view", "--no-open", env={**NO_DISPLAY, **path, "DISPLAY": ":0"})
    assert page.exists() and not (ebs.folder / "opened").exists()
    ebs("view", env={**NO_DISPLAY, **path, "DISPLAY": ":0"})
    wait_until((ebs.folder / "opened").exists)
    assert (ebs.folder / "opened").read_text() == f"file://{page}\n".replace(" ", "%20")
    said = ebs("view", env={**NO_DISPLAY, "BROWSER": "./no-such-browser"}).stderr
    assert "cannot open it" in said


def test_a_mistake_spares_the_page_that_was_there(ebs):
    ebs.make_result("r000.ebs")
    (ebs.folder / "r000.html").write_text("old")
    assert "did you mean cpu-clock" in ebs("view", "--event", "cpu-clok", status=2).stderr
    assert "outside the recording" in ebs("view", "--from", "1h", status=2).stderr
    assert "--max-detail" in ebs("view", "--max-detail", "5", status=2).stderr
    assert (ebs.folder / "r000.html").read_text() == "old"


@pytest.mark.unsanitized
def test_a_million_samples_and_switches_take_under_100_mib(ebs):
    ebs.make_result("r000.ebs", "--samples=1000000", "--switches=1000000", "--stacks=50000")
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = finish(ebs.spawn(sys.executable, "-c", measure, ebs.path, "view", "--no-open"))
    assert int(done.stdout) < 100 * 1024
    assert "thinned" not in done.stderr
