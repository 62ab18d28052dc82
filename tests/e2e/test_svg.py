"""Flame graphs, read back with an XML parser."""

from xml.etree import ElementTree

import pytest
from scripted import FAULTS, Script

SVG = "{http://www.w3.org/2000/svg}"


def boxes(text):
    """Each box as its name, its rectangle's attributes and its label."""
    root = ElementTree.fromstring(text)
    assert {element.tag.removeprefix(SVG) for element in root.iter()} <= set(
        "svg g title rect text".split()
    )
    found = []
    for group in root.iter(f"{SVG}g"):
        name = group.findtext(f"{SVG}title").rsplit(": ", 1)[0].removesuffix(" in app")
        box = dict(group.find(f"{SVG}rect").attrib, name=name, label=group.findtext(f"{SVG}text"))
        box.update({key: float(box[key]) for key in ("x", "y", "width", "height")})
        assert 0 <= box["y"] <= float(root.get("height")) - box["height"]
        assert box["x"] + box["width"] <= float(root.get("width"))
        found.append(box)
    return found


def test_widths_are_shares_and_callees_stand_on_their_callers(ebs):
    script = Script([FAULTS]).sample("main solve", 60).sample("main parse lex", 30)
    script.sample("main", 10).write(ebs)
    ebs("export", "-o", "out.svg")
    drawn = {box["name"]: box for box in boxes((ebs.folder / "out.svg").read_text())}
    shares = {name: box["width"] / drawn["all"]["width"] for name, box in drawn.items()}
    expected = {"all": 1, "main": 1, "solve": 0.6, "parse": 0.3, "lex": 0.3}
    assert shares == pytest.approx(expected, abs=0.002)
    assert drawn["lex"]["y"] < drawn["parse"]["y"] == drawn["solve"]["y"] < drawn["main"]["y"]
    assert drawn["lex"]["x"] == drawn["parse"]["x"]
    assert drawn["parse"]["x"] + drawn["parse"]["width"] <= drawn["solve"]["x"]

    focused = ebs("export", "--format", "svg", "--focus", "lex").stdout
    assert [box["name"] for box in boxes(focused)] == ["all", "main", "parse", "lex"]
    assert "leaves 30.0% of the whole" in focused


def test_names_stay_text_and_fit_their_boxes(ebs):
    names = ['</title><script>alert("x")</script>', "a&b]]>\x1b\uffff", "宽" * 200]
    script = Script([FAULTS])
    for name in names:
        script.sample([name], 10)
    script.write(ebs)
    drawn = boxes(ebs("export", "--format", "svg").stdout)[1:]
    assert [box["name"] for box in drawn] == [names[0], "a&b]]>\\x1b\ufffd", names[2]]
    assert drawn[2]["label"].endswith("…") and len(drawn[2]["label"]) * 14 < drawn[2]["width"]


def test_an_empty_result_gives_a_picture_that_says_so(ebs):
    Script([FAULTS]).write(ebs)
    ran = ebs("export", "--format", "svg")
    assert boxes(ran.stdout) == [] and "empty" in ran.stderr


def test_a_comparison_is_red_blue_and_grey(ebs):
    def side(name, counts):
        script = Script([FAULTS])
        for function, count in counts.items():
            script.sample(["main", function], count)
        return script.write(ebs, name)

    a = side("a.ebs", {"grows": 200, "goes": 400, "same.isra.0": 400})
    b = side("b.ebs", {"grows": 600, "same": 410})
    drawn = boxes(ebs("diff", a, b, "--format", "svg").stdout)

    def hue(box):
        red, _, blue = bytes.fromhex(box["fill"][1:])
        return "red" if red > blue else "blue" if blue > red else "grey"

    assert [(box["name"], hue(box)) for box in drawn if box["name"] not in ("all", "main")] == [
        ("grows", "red"),
        ("same", "grey"),
        ("goes", "blue"),
        ("grows", "red"),
        ("same", "grey"),
    ]
    after, before = (box["width"] for box in drawn if box["name"] == "grows")
    assert after / before == pytest.approx(3, abs=0.02)
    ebs("diff", a, b, "-o", "out.svg", "--fail-above", 5, status=3)
    assert boxes((ebs.folder / "out.svg").read_text()) == drawn
