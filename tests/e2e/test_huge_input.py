"""An activity within the size limit is read or refused at once, whatever it repeats."""

import itertools
import resource
import string

import pytest

NAMES = ["".join(letters) for letters in itertools.product(string.ascii_letters, repeat=3)]
MOST_CPU_SECONDS = 3


def attributes(count):
    return "<activity>\n<stop " + " ".join(f'{name}=""' for name in NAMES[:count]) + "/></activity>"


def mask(text):
    return f"<activity>\n<cpus>{text}</cpus></activity>"


def check(ebs, content, status):
    def limit_cpu_time():
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))

    (ebs.folder / "a.xml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return ebs("check", "a.xml", status=status, preexec_fn=limit_cpu_time)


REFUSED = {
    "strided ranges": (mask("0-65535:2," * 100_000), "name each only once"),
    "whole ranges": (mask("0-65535," * 100_000), "name each only once"),
    "cores": (mask("core:0-65535:2," * 60_000), "name each only once"),
    "absent CPUs": (mask("0-65535:2"), "this machine has no CPU"),
    "attributes": (attributes(100_000), "the limit is 256"),
    "attributes in UTF-16": (attributes(70_000).encode("utf-16"), "the limit is 256"),
    "attributes within the limit": (attributes(256), "unknown attribute 'aaa'"),
    "sections": ("<activity>\n" + "<stop/>" * 100_000 + "</activity>", "duplicate <stop>"),
}


@pytest.mark.parametrize("what", REFUSED)
def test_too_much_is_refused_in_one_short_line(ebs, what):
    content, words = REFUSED[what]
    message = check(ebs, content, status=2).stderr
    assert message.startswith("a.xml:2: ") and words in message
    assert len(message) < 300


def test_quotes_in_comments_and_text_are_not_attributes(ebs):
    quoted = 'a="b" ' * 1000
    application = f'<application command="true"><arg>{quoted}</arg></application>'
    assert "<arg>" in check(ebs, f"<activity><!-- {quoted} -->{application}</activity>", 0).stdout


def test_many_arguments_are_read(ebs):
    arguments = "<arg>a</arg>" * 50_000
    content = f'<activity><application command="true">{arguments}</application></activity>'
    assert check(ebs, content, 0).stdout.count("<arg>") == 50_000
