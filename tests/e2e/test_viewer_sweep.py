"""No zoom, pan or window size freezes the page or makes it throw. The driver has the time limit."""

import pytest
from browser import Browser
from harness import Ebs, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

STARTS = [0, 0.02, 0.05, 1]
SECONDS = 2
END = max(STARTS) + SECONDS
SHOW_EACH = """(async () => {
    const lengths = new Set();
    for (const view of %s) {
        const changed = new Promise(done => addEventListener("hashchange", done, {once: true}));
        location.hash = `view=${view}&sweep`;
        await changed;
        do await new Promise(requestAnimationFrame);
        while (document.body.ariaBusy !== "false");
        lengths.add(document.getElementById("view-length").textContent);
    }
    return lengths.size;
})()"""


@pytest.fixture(scope="module")
def page(programs, tmp_path_factory):
    """Four ranks that start apart, so that each has strips of time that it did not record."""
    ebs = Ebs(programs, tmp_path_factory.mktemp("sweep"))
    (ebs.folder / "job").mkdir()
    for rank, start in enumerate(STARTS):
        place = [f"--rank={rank}", f"--start={start}", f"--seconds={SECONDS}"]
        ebs.make_result(f"job/{rank}.ebs", *place, "--threads=2", "--processes=1", "--functions=30")
    ebs("view", "--no-open", "job")
    return ebs.folder / "job.html"


@pytest.fixture
def browser(page):
    chromium = Browser()
    chromium.open(page, viewport={"width": 860, "height": 900})
    yield chromium
    chromium.close()


def test_every_width_of_a_strip_at_every_zoom(browser):
    width = browser.box("#plot")["width"]
    lengths = [0.9, 0.01, 2e-6]
    views = []
    for length in lengths:
        for pixels in range(14):
            strip = pixels * length / width
            views.append([max(STARTS) - strip, max(STARTS) - strip + length])
            views.append([SECONDS + strip - length, SECONDS + strip])
    assert browser("evaluate", SHOW_EACH % views) >= len(lengths)


def test_the_wheel_from_the_whole_to_the_narrowest_view_and_back(browser):
    browser("mouse.move", *browser.point("result:0", max(STARTS) / END))
    for notch, length in ((-400, "1 µs"), (400, f"{END} s")):
        for _ in range(16):
            browser("mouse.wheel", 0, notch)
        assert browser.text("#view-length") == length


def test_every_size_of_window(browser):
    sizes = [(width, 900) for width in range(160, 1600, 37)]
    for width, height in sizes + [(1, 1), (1, 900), (900, 1), (300, 120), (860, 900)]:
        browser("setViewportSize", {"width": width, "height": height})
    wait_until(lambda: "result:0" in browser.lanes())
