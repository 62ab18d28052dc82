"""Real programs to profile, as Debian ships them."""

import random
from pathlib import Path

from measure import SOURCE, Command

PYTHON_JOB = """
import json, re
for turn in range(12):
    records = [{"id": n, "name": f"item-{n * 7919 % 10007}"} for n in range(60000)]
    text = json.dumps(sorted(records, key=lambda record: record["name"]))
    sum(len(word) for word in re.findall(r"item-\\d+", text)) + len(json.loads(text))
"""

CPP_JOB = """
#include <map>
#include <regex>
#include <string>
int count(const std::string &text, const std::map<std::string, std::regex> &patterns) {
    int total = std::regex_match(text, std::regex(text));
    for (const auto &[name, pattern] : patterns) total += std::regex_search(name + text, pattern);
    return total;
}
"""


def sqlite() -> Command:
    job = f".read '{SOURCE}/examples/orders.sql'"
    return ["sqlite3", ":memory:", job, "DROP TABLE orders", job]


def write_words(path: str, count: int) -> None:
    chooser = random.Random(1)
    words = [
        "".join(chooser.choices("etaoinshrdlu", k=chooser.randint(2, 9))) for _ in range(20000)
    ]
    Path(path).write_text(" ".join(chooser.choices(words, k=count)))


def short_programs(cpus: int) -> dict[str, Command]:
    """Under half a second each: one leaves the profiler a free CPU, and one does not."""
    write_words("few-words.txt", 100_000 * cpus)
    job = (SOURCE / "examples/orders.sql").read_text().replace("400000", "120000")
    Path("few-orders.sql").write_text(job)
    return {
        "sqlite3": ["sqlite3", ":memory:", ".read few-orders.sql"],
        "xz on every CPU": ["xz", f"-T{cpus}", "--block-size=256KiB", "-c", "few-words.txt"],
    }


def real_programs() -> dict[str, Command]:
    """A few seconds each. Their inputs go into the current folder."""
    write_words("words.txt", 1_200_000)
    Path("job.py").write_text(PYTHON_JOB)
    Path("job.cpp").write_text(CPP_JOB)
    return {
        "sqlite3": sqlite(),
        "python3": ["/usr/bin/python3", "job.py"],
        "xz -T2": ["xz", "-T2", "--block-size=2MiB", "-c", "words.txt"],
        "g++ -O2": ["/usr/bin/g++", "-std=c++17", "-O2", "-c", "job.cpp", "-o", "job.o"],
    }


def repeated(command: Command, times: int) -> Command:
    return ["sh", "-c", f'for turn in $(seq {times}); do "$@"; done', "sh", *command]
