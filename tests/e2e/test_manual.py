"""The manual's examples run, and its links and package lists hold."""

import os
import re
import shutil

import pytest
from harness import SOURCE, finish
from markdown_links import broken_links

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
INDEX = SOURCE / "docs/README.md"
OPTION = r"--[a-z][a-z-]*"


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "page", ["README.md", "docs/tutorial.md", "docs/recording.md", "docs/stat.md"]
)
def test_the_examples_run(any_ebs, folder, page):
    if "--cpus 0-1" in (SOURCE / page).read_text() and os.cpu_count() < 2:
        pytest.skip("needs two CPUs")
    shutil.copytree(SOURCE / "examples", folder / "examples")
    blocks = re.findall(r"^```sh\n(.*?)^```", (SOURCE / page).read_text(), re.M | re.S)
    assert blocks
    path = f"{any_ebs.programs}:/usr/bin:/bin"
    for block in blocks:
        finish(any_ebs.spawn("sh", "-exc", block, env={"PATH": path}))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(SOURCE)))
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_the_index_leads_to_every_page():
    index = INDEX.read_text()
    assert [page.name for page in PAGES[1:] if page != INDEX and f"({page.name}" not in index] == []


def test_every_option_that_a_command_is_shown_with_exists(ebs):
    commands = re.findall(r"^  ([a-z]+)  ", ebs("--help").stdout, re.M)
    known = {name: set(re.findall(OPTION, ebs(name, "--help").stdout)) for name in commands}
    shown = [
        (page.name, command, option)
        for page in PAGES
        for command, rest in re.findall(
            rf"\bebs ({'|'.join(commands)})\b([^`|&#\n]*)", page.read_text()
        )
        for option in re.findall(OPTION, rest.partition(" -- ")[0])
    ]
    assert len(shown) > 50
    assert [use for use in shown if use[2] not in known[use[1]]] == []


def test_the_manual_lists_every_build_package():
    page = (SOURCE / "docs/install.md").read_text()
    listed = re.search(r"^\| Debian \| `(.*)`", page, re.M)[1].split()
    needed = re.search(r"\[build\]\n(.*?)\n\n", (SOURCE / "packages.txt").read_text(), re.S)[1]
    assert sorted(listed) == sorted(needed.split())


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_help_reads_the_same_in_any_locale(ebs, locale):
    text = ebs("threads", "--help", env={"LC_ALL": locale}).stdout
    assert "ebs threads [OPTION...] [RESULT...]\n" in text
