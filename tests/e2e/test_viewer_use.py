"""The page's lower half as a person uses it: history, links, search, keys, and empty views."""

from urllib.parse import unquote

import pytest
from harness import Ebs
from pages import HOSTILE, LAPTOP, MARKED, names, page_of, press, program
from scripted import MS, Script

pytestmark = pytest.mark.slow

DEEP = [f"level{depth}" for depth in range(60)]
FOCUSED = "document.activeElement.id"
SORTED = "#grid-head [aria-sort]"


@pytest.fixture(scope="module")
def page(programs, tmp_path_factory):
    ebs = Ebs(programs, tmp_path_factory.mktemp("use"))
    script = program(gaps=[{"start": 91 * MS, "end": 99 * MS, "records": 7}], lost=7)
    script.sample(["main", *DEEP, HOSTILE], 900, ms=60).write(ebs)
    return page_of(ebs)


def is_in_sight(browser, selector):
    box, content = browser.box(selector), browser.box("#content")
    return content["top"] < box["top"] and box["bottom"] <= content["bottom"] + 1


def test_the_lower_half_has_room_and_the_splitter_is_remembered(browser, page):
    def height():
        return browser.box("#content")["height"]

    browser.open(page, "tab=table", viewport=LAPTOP)
    usual = height()
    assert is_in_sight(browser, "#row-11")
    middle = browser.box("#splitter")["y"] + 3
    browser.drag((600, middle), (600, middle - 80))
    browser("reload")
    assert height() == pytest.approx(usual + 80, abs=2)
    browser("focus", "#splitter")
    press(browser, "ArrowUp")
    assert height() > usual + 90
    browser("dblclick", "#splitter")
    assert height() == usual
    press(browser, "t")
    assert height() > usual + 150


def test_back_undoes_one_step_at_a_time(browser, page):
    browser.open(page, "tab=table", viewport=LAPTOP)
    seen = []
    for step in (
        lambda: browser("click", '#grid-head [data-column="name"] button'),
        lambda: browser("fill", "#search", "sol"),
        lambda: press(browser, "Enter"),
        lambda: press(browser, "ArrowDown", "f"),
        lambda: browser("click", "#tab-top-down"),
    ):
        seen.append(browser.text("#panel"))
        step()
    last = browser.text("#panel")
    assert "focus on solve" in last
    for before in reversed(seen):
        browser("goBack")
        assert browser.text("#panel") == before
    for _ in seen:
        browser("goForward")
    assert browser.text("#panel") == last and not browser("isVisible", "#link-notice")


def test_a_link_restores_open_branches_and_the_marked_row(browser, page):
    browser.open(page, "tab=top-down", viewport=LAPTOP)
    browser("click", '#grid-body [aria-level="2"][aria-expanded="true"] .fold')
    browser("click", "#grid-body .name > span >> text=level0")
    press(browser, "*", *["PageDown"] * 3)
    marked = browser.text(MARKED)
    assert DEEP.index(marked) > 30
    browser.state(lambda fields: fields.get("function") == marked)
    url = browser("evaluate", "location.href")
    assert "open=main;level0;*&closed=main;parse" in unquote(url)
    rows = browser("getAttribute", "#grid", "aria-rowcount")
    browser("open", url, {"viewport": LAPTOP})
    assert browser.text(MARKED) == marked and is_in_sight(browser, MARKED)
    assert browser("getAttribute", "#grid", "aria-rowcount") == rows
    assert not browser("isVisible", "#link-notice")


def test_a_link_that_cannot_be_followed_says_so(browser, page):
    browser.open(page, "tab=top-down&row=main;solve;lost;add", viewport=LAPTOP)
    assert "no row “lost” under “solve”" in browser.text("#link-notice")
    assert browser.text(MARKED) == "solve"
    whole = browser.total()
    for link, words in {
        "event=cycles": "event “cycles”",
        "tab=waffles": "tab “waffles”",
        "tab=table&by=rank": "key “rank”",
        "tab=table&sort=ipc": "column “ipc”",
        "lanes=thread:1.1": "lane “thread:1.1”",
        "hide=absent": "function “absent”",
        "zoom=main;absent": "box “absent”",
        "range=7,8": "time “7,8”",
        "focus=99999": "stack 99999",
    }.items():
        browser.go(link)
        assert words in browser.text("#link-notice") and browser.total() == whole


def test_links_of_the_first_release_still_work(browser, page):
    browser.open(page, "tab=table&by=function&sort=-self:cpu-clock&search=[truncated]")
    assert names(browser) == ["[truncated]"]
    assert browser("getAttribute", SORTED, "aria-sort") == "ascending"
    browser.go("focus=6")  # stacks are numbered as they are met, and those of waits come first
    assert browser.text("#chips") == "zoomed to report"
    assert not browser("isVisible", "#link-notice")


def test_a_search_steps_through_matches_and_opens_their_branches(browser, page):
    browser.open(page, "tab=top-down&closed=main", viewport=LAPTOP)
    press(browser, "/")
    browser("keyboard.type", "^(ADD|level5[89])$")
    assert browser.text("#matches") == "5 found"
    found = []
    for key in ["Enter"] * 6 + ["Shift+Enter"]:
        press(browser, key)
        found.append((browser.text("#matches")[0], browser.text(MARKED)))
        assert is_in_sight(browser, MARKED)
    assert found == list(zip("1234515", ["add", "level58", "level59"] + ["add"] * 4))
    press(browser, "Shift+Enter", "Shift+Enter", "Escape")
    assert browser.text(MARKED) == "level59" and is_in_sight(browser, MARKED)

    browser("fill", "#search", "add(")
    assert "not a valid pattern" in browser.text("#obstacle")
    browser("click", "#obstacle button")
    assert browser.text(MARKED) == "level59"


def test_the_caller_of_a_narrow_match_is_marked_and_stepping_zooms_to_it(browser, page):
    def matched_pixels():
        script = """(() => {
            const canvas = document.getElementById('flame-canvas');
            const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            const isMatch = (red, i) => i % 4 === 0 && red === 0x1d && data[i + 2] === 0x94;
            return data.filter(isMatch).length;
        })()"""
        return browser("evaluate", script)

    browser.open(page, viewport=LAPTOP)
    assert matched_pixels() == 0
    browser("fill", "#search", "needle")
    marked = matched_pixels()
    assert marked > 50
    press(browser, "Enter")
    assert browser("textContent", "#flame-marked").startswith("needle")
    assert matched_pixels() > 3 * marked


def test_the_flame_graphs_tooltip_follows_a_scroll(browser, page):
    browser.open(page, "zoom=main;level0", viewport=LAPTOP)
    box = browser.box("#flame-canvas")
    browser.hover(600, box["y"] + 5 * 18 + 9)
    assert browser.text("#tooltip h3") == "level3"
    browser("evaluate", "document.getElementById('flame').scrollTop = 20 * 18")
    browser("waitForFunction", "document.querySelector('#tooltip h3').textContent !== 'level3'")
    assert browser.text("#tooltip h3") == "level23"
    browser("mouse.click", 600, box["y"] + 5 * 18 + 9, {"button": "right"})
    assert browser.text("#menu h3") == "level23"
    browser("click", "#menu button >> text=Callers")
    assert names(browser)[:2] == ["Callers of level23", "level22"]


def test_an_order_stays_with_its_tab_and_event(browser, page):
    def order():
        return browser("getAttribute", SORTED, "data-column")

    browser.open(page, "tab=table", viewport=LAPTOP)
    browser("click", '#grid-head [data-column="name"] button')
    browser("click", "#tab-top-down")
    assert order() == "total:cpu-clock"
    browser("click", "#tab-table")
    assert order() == "name"
    browser("click", '#grid-head [data-column="total:cpu-clock"] button')
    browser("selectOption", "#event", "page-faults")
    assert order() == "self:page-faults" and names(browser)[0] == "add"


def test_every_empty_view_says_why_and_has_a_way_out(browser, page):
    browser.open(page, viewport=LAPTOP)
    for link, why, way in (
        (
            "event=off-cpu&reason=preemption",
            "selection has no off-cpu that is due to",
            "any reason",
        ),
        ("range=0.092,0.098", "Records were lost in the selection", "selected time"),
        ("range=0.02,0.025", "selection has no sample of cpu-clock", "selected time"),
        ("tab=table&focus=lex;add", "filters on stacks leave no sample", "filters on stacks"),
        ("tab=table&by=thread&search=zzz", "Nothing here matches", "search"),
        ("tab=callers&function=lex&range=0.02,0.04", "No stack in the selection", "another"),
        ("tab=source&event=wall", "no source or instructions for wall", "cpu-clock"),
        ("tab=waits&range=0,0.05", "selection has no off-cpu", "selected time"),
    ):
        browser.go(link)
        assert why in browser.text("#obstacle")
        browser("click", f"#obstacle button >> text={way}")
        assert not browser("isVisible", "#obstacle"), link
    browser.go("range=0.05,0.095")
    assert "too low" in browser.text("#doubts")


def test_the_keyboard_alone_reaches_everything(browser, page):
    browser.open(page, viewport=LAPTOP)
    reached = []
    while "flame" not in reached:
        press(browser, "Tab")
        reached.append(browser("evaluate", FOCUSED))
        assert len(reached) < 60
    assert {"theme", "splitter", "tab-flame", "event", "top", "search"} <= set(reached)

    press(browser, "ArrowDown", "ArrowDown", "Enter")
    assert browser.text("#chips") == "zoomed to parse"
    press(browser, "2")
    assert browser.text(MARKED) == "parse" and browser("evaluate", FOCUSED) == "grid"
    press(browser, "ArrowRight", "m", *["ArrowDown"] * 5, "Enter")
    assert browser.text("#chips") == "hide lex" and "lex" not in names(browser)
    assert browser("evaluate", FOCUSED) == "grid"
    press(browser, "Shift+Tab", "Shift+Tab", "Enter")
    assert "lex" in names(browser)
    browser("focus", "#tab-top-down")
    press(browser, "ArrowRight")
    assert browser("getAttribute", "#tab-bottom-up", "aria-selected") == "true"


def test_keys_change_neither_the_event_nor_the_timeline_by_accident(browser, page):
    browser.open(page, "tab=table&view=0.02,0.06", viewport=LAPTOP)
    browser("click", "#row-1 .number")
    press(browser, "ArrowRight", "ArrowLeft", "ArrowLeft", "ArrowDown")
    assert browser.state(lambda fields: "row" in fields)["view"] == "0.02,0.06"
    browser("focus", "#event")
    press(browser, "w", "s", "ArrowRight")
    assert browser("inputValue", "#event") == "cpu-clock"
    press(browser, "ArrowDown")
    assert "page-faults" in browser.text("#total")


def test_a_hostile_name_stays_text_in_every_view_and_link(browser, page):
    browser.open(page, "tab=table&search=onerror", viewport=LAPTOP)
    press(browser, "4", "n", "m")
    assert browser.text("#menu h3") == HOSTILE
    press(browser, "f", "5")
    browser("open", browser("evaluate", "location.href"), {})
    assert browser.text("#chips") == f"focus on {HOSTILE}"
    for tab in ("flame", "top-down", "bottom-up", "table", "callers", "source"):
        browser("click", f"#tab-{tab}")
        assert HOSTILE in browser("textContent", "#content > :not([hidden]), #grid-head")
        assert browser("evaluate", "document.querySelectorAll('b, img').length") == 0
    browser.go("event=<img src=x onerror=alert(1)>")
    assert "<img src=x" in browser.text("#link-notice")


def test_what_many_results_say_alike_is_said_once(browser, ebs):
    for rank in range(3):
        Script(rank=rank, complete=False).sample("main", 10).write(ebs, f"job/{rank}.ebs")
    browser.open(page_of(ebs, "job"), viewport=LAPTOP)
    assert browser("textContent", "#notices").count("incomplete") == 1
