"""The page of `ebs view` in real Chromium and Firefox, used as a person would use it."""

import json
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from harness import SOURCE

ROWS = """[...document.querySelectorAll('#grid-body [role=row]')].map(row => ({
    depth: row.ariaLevel - 1,
    ...Object.fromEntries([...row.children].map(cell => [cell.dataset.column,
        cell.matches('.name, .text') ? cell.textContent : Number(cell.dataset.value)]))}))"""
TOOLTIP = """Object.fromEntries([...document.querySelectorAll('#tooltip:not([hidden]) dt')].map(
    term => [term.textContent, term.nextSibling.textContent]))"""


class Browser:
    """Every call fails the test if the page raised an error or asked for anything."""

    def __init__(self, name="chromium"):
        self.name = name
        self.driver = subprocess.Popen(
            ["node", SOURCE / "tests/viewer/driver.js", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def close(self):
        self.driver.communicate(timeout=60)

    def __call__(self, *call, allowed=None):
        print(json.dumps(call), file=self.driver.stdin, flush=True)
        line = self.driver.stdout.readline()
        assert line, "the browser did not start, or has gone"
        answer = json.loads(line)
        assert [text for text in answer["complaints"] if not (allowed and allowed in text)] == []
        return answer["value"]

    def open(self, path, fragment="", allowed=None, **options):
        self("open", f"{path.as_uri()}#{fragment}", options, allowed=allowed)

    def go(self, fragment):
        self("evaluate", f"location.hash = {json.dumps(fragment)}")

    def text(self, selector):
        return self("innerText", selector)

    def box(self, selector):
        script = f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        return self("evaluate", script)

    def state(self, expected):
        """The URL's fields once `expected` holds for them, since the page saves them a bit late."""
        deadline = time.monotonic() + 20
        while True:
            fields = dict(parse_qsl(urlsplit(self("evaluate", "location.href")).fragment))
            if expected(fields):
                return fields
            assert time.monotonic() < deadline, fields

    def lanes(self):
        return self("evaluate", "[...document.querySelectorAll('.lane')].map(e => e.dataset.key)")

    def point(self, lane, share=0.5, down=12):
        """The place in a lane that is `share` of the way across."""
        plot = self.box("#plot")
        return plot["x"] + share * plot["width"], self.box(f'[data-key="{lane}"]')["y"] + down

    def hover(self, x, y):
        self("mouse.move", x, y)
        return self("evaluate", TOOLTIP)

    def drag(self, start, end):
        self("mouse.move", *start)
        self("mouse.down")
        self("mouse.move", *end, {"steps": 3})
        self("mouse.up")

    def pixel(self, x, y):
        plot = self.box("#plot")
        area = f"{x - plot['x']}, {y - plot['y']}, 1, 1"
        canvas = "document.getElementById('lanes-canvas').getContext('2d')"
        return self("evaluate", f"[...{canvas}.getImageData({area}).data].slice(0, 3)")

    def rows(self):
        """The rows of the tree or table that are on the screen, with their exact figures."""
        return self("evaluate", ROWS)

    def total(self):
        return float(self("getAttribute", "#total", "data-value"))


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.unsanitized)]
)
def browser(request):
    """A test that takes this runs once in each."""
    started = Browser(request.param)
    yield started
    started.close()
