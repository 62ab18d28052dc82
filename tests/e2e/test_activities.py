"""Activity and event files, through `ebs check`."""

import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest
from harness import CPUS, SOURCE

CLEAN = """\
<activity version="1" name="café">
  <application command="true" terminate="false">
    <arg>-9</arg>
    <env name="LC_ALL" value="C"/>
  </application>
  <sampling calibration="per-event" rate="500" stacks="fp" over-time="true">
    <event name="cpu-clock" sample-after="2000003" calibrate="true"/>
    <event-group name="faults" file="groups.xml"/>
  </sampling>
  <cpus mode="available-indexes">0</cpus>
  <track threads="true" context-switches="true" switch-stacks="false"/>
  <stop delay="20s" duration="30s" max-samples="100000" on-application-exit="true"/>
</activity>
"""
GROUPS = """\
<events version="1">
  <group name="faults" description="Page faults">
    <event name="page-faults" calibrate="true"/>
    <event name="minor-faults" sample-after="101"/>
    <ratio name="minor" of="minor-faults" per="page-faults"/>
  </group>
  <group name="more">
    <event name="page-faults"/>
    <event name="major-faults"/>
  </group>
  <group name="other">
    <event name="minor-faults" sample-after="7"/>
  </group>
</events>
"""
SHIPPED = sorted(path.stem for path in (SOURCE / "configs").glob("*.xml") if path.stem != "events")


def write(ebs, name, content):
    path = ebs.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def check(ebs, content, *options, groups=GROUPS, status=0):
    write(ebs, "groups.xml", groups)
    return ebs("check", write(ebs, "a.xml", content), *options, status=status)


def fits_schema(ebs, name):
    if not shutil.which("xmllint"):
        pytest.skip("needs xmllint")
    schema = write(ebs, "schema.xsd", ebs("check", "--schema").stdout)
    command = ["xmllint", "--noout", "--nonet", "--schema", schema, name]
    status = subprocess.run(command, cwd=ebs.folder, capture_output=True).returncode
    assert status in (0, 3)
    return status == 0


def events_of(output):
    return {e.attrib.pop("name"): e.attrib for e in ElementTree.fromstring(output).iter("event")}


def test_check_prints_what_would_run_and_that_reads_back_the_same(ebs):
    output = check(ebs, CLEAN).stdout
    root = ElementTree.fromstring(output)
    assert root.get("name") == "café"
    assert events_of(output) == {
        "cpu-clock": {"sample-after": "2000003", "calibrate": "true"},
        "page-faults": {"calibrate": "true"},
        "minor-faults": {"sample-after": "101", "calibrate": "false"},
    }
    assert root.find("sampling/ratio").get("of") == "minor-faults"
    assert root.find("cpus").text == str(CPUS[0])
    assert check(ebs, output).stdout == output
    assert fits_schema(ebs, "a.xml")


def test_check_starts_nothing(ebs):
    ebs("check", "--", "touch", "started")
    assert list(ebs.folder.iterdir()) == []


def test_activities_that_run_alike_print_alike(ebs):
    terse = check(ebs, '<activity><sampling><event name="cs:period=7"/></sampling></activity>')
    spelt = ebs("check", "--events", "cs", "--sample-after", "7", "--switches", "--delay", "0")
    assert terse.stdout == spelt.stdout


DECLARED = '<?xml version="1.0" encoding="%s"?>\n'
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + DECLARED % "UTF-16" + text).encode("utf-16-be"),
    "utf-16 that declares utf-8": lambda text: (DECLARED % "UTF-8" + text).encode("utf-16"),
    "latin-1": lambda text: (DECLARED % "ISO-8859-1" + text).encode("latin-1"),
    "comments": lambda text: text.replace("\n", "<!-- <event name='x'/> > -->\n"),
    "capitals": lambda text: re.sub(
        '(?<!command=)"(true|false|per-event|fp|available-indexes|[0-9]+s)"',
        lambda m: m[0].upper(),
        text,
    ),
    "spaces": lambda text: re.sub('="([^"]*)"', r' = " \1 "', text).replace(">0<", ">\n 0\n<"),
    "single quotes": lambda text: text.replace('"', "'"),
    "doctype": lambda text: '<!DOCTYPE activity SYSTEM "absent.dtd">\n' + text,
    "schema location": lambda text: text.replace(
        'version="1"',
        'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        'xsi:noNamespaceSchemaLocation="activity.xsd"',
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_read_the_same(ebs, way):
    clean = check(ebs, CLEAN).stdout
    assert check(ebs, SAVED[way](CLEAN), groups=SAVED[way](GROUPS)).stdout == clean
    assert fits_schema(ebs, "a.xml") and fits_schema(ebs, "groups.xml")


# What is replaced, by what, the line and words of the error, and whether the schema can see it.
MISTAKES = [
    ("<stop ", "<stpo ", 12, "did you mean stop?", True),
    ('rate="500"', 'rat="500"', 6, "did you mean rate?", True),
    ('stacks="fp"', '\n\nstacks="dwraf"\n', 8, "did you mean dwarf?", True),
    ("available-indexes", "available-index", 10, "did you mean available-indexes?", True),
    ('rate="500"', 'rate="0"', 6, "from 1 to 100000", True),
    ('"2000003"', '"0"', 7, "sample-after: '0' is not a whole number from 1", True),
    ('"2000003"', '"2,000,003"', 7, "digits only", True),
    ('"100000"', '"99999999999999999999"', 12, "not a whole number", True),
    ('"20s"', '"soon"', 12, "write it like 500ms", True),
    ('threads="true"', 'threads="maybe"', 11, "write true or false", True),
    ('version="1"', 'version="2"', 1, "newer ebs", True),
    ('command="true" ', "", 2, "<application> has no command", True),
    ('<event name="cpu-clock"', "<event", 7, "<event> has no name", True),
    ("<track ", "<stop/><track ", 12, "duplicate <stop>, first at a.xml:11", True),
    ("  <cpus", "  0-1\n  <cpus", 10, "stray text '0-1'", True),
    ("<arg>-9", "<arg><b/>", 3, "unknown element <b> in <arg>", True),
    ('"cpu-clock"', '"cpu-clokc"', 7, "did you mean cpu-clock?", False),
    ('"20s"', '"30s"', 12, "must be shorter than the duration", False),
    (">0<", "><", 10, "the CPU mask is empty", False),
    (">0<", ">60000<", 10, "there is no index 60000", False),
    ("available-indexes", "all", 10, "takes no list", False),
    ('terminate="false"', 'terminate="true" detach="true"', 2, "give one or the other", False),
    ('name="faults"', 'name="fualts"', 8, "did you mean faults?", False),
    ("groups.xml", "group.xml", 8, "did you mean groups.xml?", False),
    ("</sampling>", '<ratio name="r" of="cpu-clok" per="cs"/></sampling>', 9, "cpu-clock?", False),
    ("</sampling>", '<event-group name="faults" file="groups.xml"/></sampling>', 9, "dupl", False),
]


@pytest.mark.parametrize("old, new, line, words, structural", MISTAKES)
def test_a_mistake_gets_its_line_and_remedy(ebs, old, new, line, words, structural):
    refused = check(ebs, CLEAN.replace(old, new), status=2)
    assert refused.stderr.startswith(f"a.xml:{line}: ") and words in refused.stderr
    assert refused.stderr.count("\n") == 1 and refused.stdout == ""
    assert fits_schema(ebs, "a.xml") != structural


@pytest.mark.parametrize(
    "old, new, line, words",
    [
        ('"more"', '"Faults"', 7, "duplicate group 'Faults', first at groups.xml:2"),
        ('"101"', '"0"', 4, "not a whole number from 1"),
        ('per="page-faults"', 'per="page-fault"', 5, "did you mean page-faults?"),
        ("minor-faults", "minor-fualts", 4, "did you mean minor-faults?"),
        ("</group>", "</gruop>", 6, "malformed XML"),
    ],
)
def test_a_mistake_in_an_event_file_is_placed_there(ebs, old, new, line, words):
    refused = check(ebs, CLEAN, groups=GROUPS.replace(old, new), status=2)
    assert refused.stderr.startswith(f"groups.xml:{line}: ") and words in refused.stderr


@pytest.mark.parametrize(
    "content, words",
    [
        ("", "empty"),
        (CLEAN[:200], "malformed XML"),
        (CLEAN.replace("-9", "a && b"), "&amp;"),
        (CLEAN.encode("latin-1"), "UTF-8"),
        (b"\x7fELF\x02\x01\x01\x00", "starts with <activity>"),
        (GROUPS, "--event-file"),
        ("<activity>" + "<a>" * 5000, "malformed XML"),
        ("<activity>" + " " * (1 << 20) + "</activity>", "1 MiB"),
        (
            "<activity><sampling>%s</sampling></activity>"
            % "".join(f'<event name="r{n:x}"/>' for n in range(65)),
            "the limit is 64",
        ),
    ],
    ids=range(9),
)
def test_what_is_not_an_activity_is_refused(ebs, content, words):
    refused = check(ebs, content, status=2)
    assert re.match(r"a\.xml:\d+: ", refused.stderr) and words in refused.stderr


def test_no_entity_is_loaded(ebs):
    os.mkfifo(ebs.folder / "blocks")
    body = '<activity><application command="true"><arg>&x;</arg></application></activity>'
    for doctype in ('[<!ENTITY x SYSTEM "blocks">]', 'SYSTEM "blocks"'):
        assert "ntity" in check(ebs, f"<!DOCTYPE activity {doctype}>{body}", status=2).stderr


def test_groups_merge_and_an_event_beside_them_wins(ebs):
    write(ebs, "groups.xml", GROUPS)
    options = ("check", "--event-file", "groups.xml", "--event-group")
    merged = events_of(ebs(*options, "faults,more").stdout)
    assert list(merged) == ["page-faults", "minor-faults", "major-faults"]
    assert "faults and other disagree" in ebs(*options, "faults,other", status=2).stderr
    settled = ebs(*options, "faults,other", "--events", "minor-faults")
    assert events_of(settled.stdout)["minor-faults"] == {"calibrate": "true"}
    beside = CLEAN.replace(
        "</sampling>", '<event name="minor-faults" sample-after="5"/></sampling>'
    )
    assert events_of(check(ebs, beside).stdout)["minor-faults"]["sample-after"] == "5"


def test_paths_are_relative_to_the_file(ebs):
    write(ebs, "job/groups.xml", GROUPS)
    shutil.copy(shutil.which("true"), ebs.folder / "app")
    text = CLEAN.replace('command="true"', 'command="../app" directory="."')
    root = ElementTree.fromstring(ebs("check", write(ebs, "job/a.xml", text)).stdout)
    assert root.find("application").get("command") == str(ebs.folder.resolve() / "app")
    assert root.find("application").get("directory") == str(ebs.folder.resolve() / "job")


def test_one_bad_file_does_not_hide_the_others(ebs):
    done = ebs("check", write(ebs, "bad.xml", "<activity>"), "hotspot", "hotspots", status=2)
    assert "bad.xml:1:" in done.stderr and "did you mean hotspots?" in done.stderr
    assert 'name="hotspots"' in done.stdout


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_activities_work_here_and_fit_the_schema(any_ebs, name):
    output = any_ebs("check", name, "--", "true").stdout
    assert check(any_ebs, output).stdout == output
    assert fits_schema(any_ebs, SOURCE / "configs" / f"{name}.xml")
    assert fits_schema(any_ebs, SOURCE / "configs" / "events.xml")


def test_the_reference_covers_the_schema_and_its_examples_are_valid(ebs):
    manual = (SOURCE / "docs" / "activities.md").read_text()
    names = re.findall(r'xs:(?:attribute|element) name="([^"]+)"', ebs("check", "--schema").stdout)
    assert [name for name in names if not re.search(f"[`< ]{name}[`>= ]", manual)] == []
    options = re.findall(r"^  (?:-., )?(--[a-z-]+)", ebs("check", "--help").stdout, re.M)
    assert [option for option in options if option not in manual] == ["--help"]
    activity, groups = re.findall(r"```xml\n(.*?)```", manual, re.S)
    check(ebs, activity, groups=groups)
    assert fits_schema(ebs, "groups.xml")


@pytest.mark.parametrize(
    "arguments, remedy",
    [
        ("check .", "name an XML file"),
        ("check --event-group g --event-file .", "correct the path"),
        ("events --event-file missing.xml", "correct the path"),
    ],
)
def test_a_path_that_is_no_file_gets_a_remedy(ebs, arguments, remedy):
    assert remedy in ebs(*arguments.split(), status=2).stderr
