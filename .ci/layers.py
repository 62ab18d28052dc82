"""Checks that each folder includes only the folders below it (docs/architecture.md)."""

import re
import sys
from pathlib import Path

LAYERS = "base pmu cpumask calib activity binary result engine analysis export cli".split()
# Recording and reading meet only at the result file.
APART = {("analysis", "engine"), ("export", "engine")}
# What only one folder may do.
RESERVED = {
    "pmu": re.compile(r"\b(SYS_perf_event_open|PERF_EVENT_IOC_\w+)\b"),
    "cli": re.compile(
        r"(?<![\w.>])(printf\(|puts\(|perror\(|exit\(|g_print(err)?\(|std(out|err)\b)"
    ),
}
INCLUDE = re.compile(r'#include "(\w+)/')


def faults_in(layer: str, line: str) -> list[str]:
    faults = []
    included = INCLUDE.match(line)
    if included and included[1] in LAYERS:
        other = included[1]
        if LAYERS.index(other) > LAYERS.index(layer) or (layer, other) in APART:
            faults.append(f"{layer}/ may not include {other}/")
    for owner, pattern in RESERVED.items():
        used = pattern.search(re.sub(r'"[^"]*"|/\*.*|^\s*\* .*', "", line))
        if used and layer != owner:
            faults.append(f"only {owner}/ may use {used[0]}")
    return faults


def main() -> int:
    faults = [
        f"{path}:{number}: {fault}"
        for layer in LAYERS
        for path in sorted(Path(layer).rglob("*.[ch]"))
        for number, line in enumerate(path.read_text().splitlines(), 1)
        for fault in faults_in(layer, line)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
