"""What the tests of the page's lower half share."""

from scripted import CLOCK, FAULTS, MS, Script

LAPTOP = {"width": 1280, "height": 720}
TALL = {"width": 1440, "height": 2400}
HOSTILE = "</script><b>\"'&;%3B,#<img/src=x/onerror=alert(1)>"
MARKED = '#grid-body [aria-selected="true"] .name'


def page_of(ebs, *arguments, name="page.html"):
    ebs("view", "--no-open", "-o", name, *arguments)
    return ebs.folder / name


def press(browser, *keys):
    for key in keys:
        browser("keyboard.press", key)


def names(browser):
    return [row["name"] for row in browser.rows()]


def by_path(rows, name, *columns):
    """A tree's rows, each by the names of those above it and its own."""
    found, path = {}, []
    for row in rows:
        path[row["depth"] :] = [row[name]]
        found[tuple(path)] = [row[column] for column in columns]
    return found


def program(**settings):
    """Has recursion, a name in two modules, a cut stack, and a function too rare to draw."""
    script = Script([CLOCK, FAULTS], **settings)
    script.sample("main parse lex", 3000, ms=10).sample("main parse libc!read", 1000, ms=10)
    script.sample("main solve step solve step add", 2000, ms=30, thread=1)
    script.sample("main solve step solve", 500, ms=30, thread=1)
    script.sample("main solve read", 700, ms=50, thread=1).sample("main report add", 200, ms=50)
    script.sample("main report format needle", 1, ms=50).sample("libc!read", 50, ms=50)
    script.sample("step add", 300, root="truncated", ms=70)
    script.sample("main parse lex", 30, event=1).sample("main report add", 90, event=1)
    script.switch(0, "in").switch(0, "in", thread=1, cpu=1)
    script.switch(80, "blocked", "main report").switch(90, "in")
    script.json.update(switch_stacks=True, end=100 * MS)
    return script
