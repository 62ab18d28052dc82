"""The page's timeline, against scripted truth and the command line's figures."""

import pytest
from harness import Ebs, needs_root
from pytest import approx
from scripted import CLOCK, FAULTS, MS, Script

pytestmark = pytest.mark.slow

SMALL = {"width": 1280, "height": 720}
MAIN, WORKER, LATE, SLEEPER = (f"thread:{tid}.1" for tid in range(700, 704))
PROCESS = "process:700.1"
MEAN_COLOUR = """(() => {
    const {data} = document.getElementById('lanes-canvas').getContext('2d').getImageData(%s);
    return [0, 1, 2].map(channel =>
        data.reduce((sum, byte, i) => sum + (i %% 4 === channel) * byte, 0) * 4 / data.length);
})()"""


def view(ebs, *arguments, name="page.html"):
    ebs("view", "--no-open", "-o", name, *arguments)
    return ebs.folder / name


@pytest.fixture(scope="module")
def story(programs, tmp_path_factory):
    """100 ms. `main` waits from 40 to 71 for `worker`, which wakes it at 70 and waits from 75 on.
    From 10 to 28 `worker` runs for 30 of every 60 µs, and then it is preempted until 40. `late`
    lives from 50 to 60, and `sleeper` never runs."""
    script = Script(
        [CLOCK, FAULTS],
        threads=["main", "worker", "late", "sleeper"],
        lives={"late": {"start": 50 * MS, "end": 60 * MS}},
        wakers=True,
        stolen=30 * MS,
        periods=[
            {"event": 1, "time": ms * MS, "sample_after": n} for ms, n in ((0, 400), (50, 100))
        ],
    )
    script.switch(0, "running").switch(0, "running", thread=1, cpu=1)
    script.switch(0, "waiting", thread=3, cpu=-1)
    for turn in range(300):
        script.switch(10 + 0.06 * turn, "preempted", thread=1, cpu=1)
        script.switch(10.03 + 0.06 * turn, "in", thread=1, cpu=1)
    script.switch(28, "preempted", thread=1, cpu=1).switch(40, "in", thread=1, cpu=1)
    script.switch(40, "blocked").switch(50, "in", thread=2).switch(60, "exited", thread=2)
    script.switch(70, "woken", other=1, cpu=1).switch(71, "in")
    script.switch(75, "blocked", thread=1, cpu=1)
    script.sample("main work", ms=5).sample("main work", event=1, ms=5)
    ebs = Ebs(programs, tmp_path_factory.mktemp("story"))
    script.write(ebs)
    ebs.page = view(ebs)
    return ebs


@pytest.fixture(scope="module")
def crowd(programs, tmp_path_factory):
    ebs = Ebs(programs, tmp_path_factory.mktemp("crowd"))
    sizes = ["--threads=60", "--processes=60", "--cpus=8", "--seconds=4", "--functions=30"]
    ebs.make_result("crowd.ebs", *sizes, "--lost")
    ebs.page = view(ebs)
    return ebs


def percent(text):
    return float(text.split("%")[0])


def threads(browser):
    return [key for key in browser.lanes() if key.startswith("thread:")]


def press(browser, *keys):
    for key in keys:
        browser("keyboard.press", key)


def shown_time(browser):
    return browser.text("#view-start"), browser.text("#view-length")


def colour(browser, lane, start, end, top=3, height=14):
    """The mean colour of a part of a lane, which is given in shares of its width."""
    plot = browser.box("#plot")
    x, y = browser.point(lane, start, down=top)
    area = f"{x - plot['x']}, {y - plot['y']}, {(end - start) * plot['width']}, {height}"
    return browser("evaluate", MEAN_COLOUR % area)


def test_slices_narrower_than_a_pixel_are_drawn_by_their_shares(browser, story):
    browser.open(story.page)
    running, mixed, preempted = (
        colour(browser, WORKER, *part)[0] for part in ((0.06, 0.09), (0.11, 0.27), (0.3, 0.38))
    )
    assert (mixed - preempted) / (running - preempted) == approx(0.5, abs=0.02)
    busy, idle = (colour(browser, "cpu:1", *part)[0] for part in ((0.11, 0.27), (0.3, 0.38)))
    assert busy == approx((running + idle) / 2, abs=4)


def test_the_busy_come_first_and_the_idle_are_hidden(browser, story):
    browser.open(story.page)
    by_use = sorted(story.json("threads"), key=lambda row: -row["cpu_s"])
    assert threads(browser) == [f"thread:{row['thread']}" for row in by_use[:3]]
    browser.go("view=0.045,0.065")
    assert threads(browser) == [WORKER, LATE]
    assert browser.text("#show-idle") == "2 idle hidden"
    browser("click", "#show-idle")
    assert threads(browser) == [WORKER, LATE, MAIN, SLEEPER]
    browser("selectOption", "#lane-order", "name")
    assert threads(browser) == [LATE, MAIN, SLEEPER, WORKER]


def test_the_lane_under_the_pointer_stays_there_in_a_zoom(browser, story):
    browser.open(story.page)
    place = browser.point(MAIN, 0.55)
    browser("mouse.move", *place)
    browser("mouse.wheel", 0, -700)
    assert browser.point(MAIN, 0.55) == place and threads(browser) == [MAIN, WORKER, LATE]


def test_a_name_filters_the_lanes_and_an_empty_timeline_says_why(browser, story):
    browser.open(story.page)
    press(browser, "l")
    browser("keyboard.type", "^(wor|LA)")
    assert threads(browser) == [WORKER, LATE] and "cpu:0" in browser.lanes()
    browser("fill", "#lane-names", "c++")
    assert "named like “c++”" in browser.text("#lanes-note")
    browser("click", "#lanes-note button")
    assert len(threads(browser)) == 3 and not browser("isVisible", "#lanes-note")

    browser.go("view=0.08,0.09&named=worker|late")
    assert "1 waiting, 1 not started or exited" in browser.text("#lanes-note")
    browser("click", "#lanes-note button >> text=idle")
    assert threads(browser) == [WORKER, LATE]


def test_cpus_stay_on_screen_and_links_and_rows_lead_to_lanes(browser, crowd):
    rows = sorted(crowd.json("threads"), key=lambda row: -row["cpu_s"])
    last = f"thread:{rows[-1]['thread']}"

    def assert_on_screen(*keys):
        screen = browser.box("#lanes")
        for box in (browser.box(f'[data-key="{key}"]') for key in keys):
            assert screen["top"] - 1 <= box["top"] and box["bottom"] <= screen["bottom"] + 1

    browser.open(crowd.page, "tab=table&by=thread", viewport=SMALL)
    assert last not in browser.lanes() and len(threads(browser)) >= 4
    browser.go(f"lane={last}")
    assert_on_screen(last, "cpus:0", "cpu:0", "cpu:7")
    assert browser("evaluate", "document.getElementById('lanes').scrollTop") > 0

    browser.go("tab=table&by=thread&named=nothing")
    browser("click", "#grid-body [role=row]")
    press(browser, "l")
    assert_on_screen(f"thread:{crowd.json('report', '--by', 'thread')[0]['thread']}")


def test_a_link_opens_the_groups_of_its_lane(browser, story):
    browser.open(story.page, f"toggled={PROCESS}&lane={SLEEPER}")
    assert SLEEPER in browser.lanes()


def test_tooltips_account_for_all_the_time_as_timeline_does(browser, story):
    browser.open(story.page, "range=0,0.1")
    tip = browser.hover(*browser.point(LATE, 0.2))
    assert [tip[term] for term in ("Not started", "Running", "Exited")] == [
        "50.0%",
        "10.0%",
        "40.0%",
    ]

    (row,) = story.json("timeline", "--by", "process", "--interval", "100ms")
    tip = browser.hover(*browser.point(PROCESS))
    assert row["cpu_pct"] > 100 and "Average" not in tip
    for state in ("Running", "Waiting", "Preempted", "Runnable"):
        column = "cpu_pct" if state == "Running" else f"{state.lower()}_pct"
        assert percent(tip[state]) == approx(row[column], abs=0.06)

    tip = browser.hover(*browser.point("cpu:0"))
    rows = story.json("timeline", "--by", "thread,cpu", "--cpu", "0", "--interval", "100ms")
    ran = {f"{row['name']} ({row['tid']})": row["cpu_pct"] for row in rows if row["cpu_pct"]}
    assert {name: percent(tip[name]) for name in ran} == approx(ran, abs=0.06) and len(ran) == 2


def test_a_cut_wait_is_shown_as_cut(browser, story):
    browser.open(story.page)
    tip = browser.hover(*browser.point(MAIN, 0.6))
    assert tip["Length"] == "31 ms" and "Cut by" not in tip
    tip = browser.hover(*browser.point(WORKER, 0.9))
    assert (tip["Length"], tip["Cut by"]) == ("at least 25 ms", "the recording's end")

    browser.open(view(story, "--from", "45ms", "--to", "65ms", name="part.html"), "idle=shown")
    tip = browser.hover(*browser.point(MAIN))
    assert (tip["Length"], tip["Cut by"]) == ("at least 20 ms", "--from and --to")
    assert tip["Start"].startswith("before 0.045") and "Woken by" not in tip


def test_stolen_time_and_sample_after_values_are_on_the_timeline(browser, story):
    browser.open(story.page)
    assert story.info()["stolen_s"] == 0.03
    assert browser.hover(*browser.point("cpus:0"))["Stolen"].startswith("30 ms, 15.0%")
    assert sum(colour(browser, "cpus:0", 0.8, 0.85, height=2)) < 300
    assert "period:0/1" not in browser.lanes()
    browser.go("event=page-faults")
    values = [browser.hover(*browser.point("period:0/1", x))["Sample after"] for x in (0.2, 0.8)]
    assert values == [str(each["sample_after"]) for each in story.info()["events"][1]["periods"]]


def test_a_lost_span_does_not_say_that_there_was_no_sample(browser, crowd):
    (gap,) = crowd.info()["gaps"]
    third = (gap["end_s"] - gap["start_s"]) / 3
    browser.open(crowd.page, f"view={gap['start_s'] + third},{gap['end_s'] - third}")
    tip = browser.hover(*browser.point("cpu:0", down=3))
    assert "Lost" in tip and tip["Samples"].startswith(("unknown", "at least"))


def test_an_arrow_leads_from_a_wait_to_its_waker(browser, story):
    (switch,) = [row for row in story.json("switches") if row["woken_by"] == "thread"]
    browser.open(story.page)
    browser("mouse.dblclick", *browser.point(MAIN, 0.5))
    browser("mouse.move", 5, 5)
    arrow = browser.box("#arrow")
    x, waker_y = browser.point(f"thread:{switch['woken_by_tid']}.1", 0.7, down=10)
    ends = sorted([waker_y, browser.point(MAIN, down=10)[1]])
    assert [arrow["x"], arrow["top"], arrow["bottom"]] == approx([x, *ends], abs=2)
    press(browser, "g")
    assert browser.state(lambda fields: fields["lane"] == WORKER)
    assert "Running: worker" in browser.text("#tooltip")


def test_the_critical_path_is_that_of_report(browser, story):
    rows = story.json("report", "--event", "critical-path", "--by", "thread")
    browser.open(story.page, "range=0,0.1")
    plain = colour(browser, WORKER, 0.1, 0.6, top=0, height=3)
    browser("click", "#show-path")
    assert len(rows) == 2
    for row in rows:
        tip = browser.hover(*browser.point(f"thread:{row['thread']}"))
        assert percent(tip["On the critical path"]) == approx(row["self_pct"], abs=0.06)
    on_path = colour(browser, WORKER, 0.1, 0.6, top=0, height=3)
    assert on_path == colour(browser, MAIN, 0.75, 0.95, top=0, height=3) != plain
    assert colour(browser, MAIN, 0.1, 0.6, top=0, height=3) == plain


@needs_root
def test_a_real_critical_path_is_that_of_report(browser, ebs):
    ebs("run", "--", ebs.workload("critical"), 0.1, 0.2, 0.1)
    browser.open(view(ebs), "range=0,1000&event=critical-path")
    for row in ebs.json("report", "--event", "critical-path", "--by", "thread"):
        tip = browser.hover(*browser.point(f"thread:{row['thread']}"))
        assert percent(tip["On the critical path"]) == approx(row["self_pct"], abs=0.2)


def test_regions_have_lanes_with_the_shares_of_the_command(browser, ebs):
    ebs("run", "--", ebs.workload("marked"), "requests", 10)
    browser.open(view(ebs), "range=0,1000&named=parse")
    (lane,) = [key for key in browser.lanes() if key.startswith("regions:")]
    info = ebs.info()
    (row,) = [row for row in ebs.json("regions") if row["region"] == "parse"]
    share = 100 * row["total_s"] / (info["sampling_end_s"] - info["sampling_start_s"])
    assert percent(browser.hover(*browser.point(lane))["parse"]) == approx(share, abs=0.06)


def test_keys_zoom_at_the_pointer_after_a_drag_and_spare_the_event(browser, story):
    browser.open(story.page)
    browser.drag(browser.point(MAIN, 0.6), browser.point(MAIN, 0.9))
    press(browser, "w")
    start, end = map(float, browser.state(lambda fields: "view" in fields)["view"].split(","))
    assert start + 0.9 * (end - start) == approx(0.09, abs=0.0005)
    browser("focus", "#event")
    press(browser, "w", "s", "s", "ArrowRight")
    assert browser("inputValue", "#event") == "cpu-clock"
    assert browser.text("#view-length") == "100 ms"


def test_keys_in_a_table_leave_the_timeline_alone(browser, story):
    browser.open(story.page, "view=0.02,0.06&tab=table")
    before = shown_time(browser)
    browser("click", "#grid-body [role=row]")
    press(browser, "ArrowRight", "d", "w", "0")
    browser("mouse.move", *browser.point(WORKER))
    press(browser, "ArrowRight")
    assert shown_time(browser) == before
    press(browser, "w")
    assert shown_time(browser) != before


def test_the_keyboard_alone_reads_and_selects(browser, story):
    browser.open(story.page, "order=start")
    browser("focus", "#show-path")
    press(browser, "Tab", *["ArrowDown"] * 4)
    assert "Waiting: main" in browser.text("#tooltip")
    press(browser, ".", "Enter", " ")
    state = browser.state(lambda fields: "lanes" in fields)
    assert (state["lanes"], state["range"]) == (MAIN, "0.071,0.1")
    press(browser, "Escape", ",", ",", "Shift+ArrowRight", "Shift+ArrowRight")
    assert browser.state(lambda fields: "range" in fields)["range"] == "0.02,0.022"
    press(browser, "ArrowUp", "Enter")
    assert PROCESS in browser.lanes() and not threads(browser)
