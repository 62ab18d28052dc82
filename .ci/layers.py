"""Checks the layers of docs/architecture.md, and that no files or sub-folders include or call
each other in a circle. Usage: layers.py OBJECT_FOLDER"""

import graphlib
import re
import subprocess
import sys
from pathlib import Path

# A layer may use those before it.
LAYERS = "base pmu cpumask calib activity binary result runtime engine analysis export cli".split()
# Each first folder may not use the second, though the order would let it.
APART = [
    # Recording and reading meet only at the result file.
    ("analysis", "engine"),
    ("export", "engine"),
    # The recorder runs the same whatever feeds it, and the sources know nothing of each other.
    *(("engine/recorder", f"engine/{other}") for other in ("plan", "run", "live", "perfdata")),
    ("engine/perfdata", "engine/live"),
    ("engine/live", "engine/perfdata"),
]
# What only one folder may do.
RESERVED = {
    "pmu": re.compile(r"\b(SYS_perf_event_open|PERF_EVENT_IOC_\w+)\b"),
    "cli": re.compile(
        r"(?<![\w.>])(printf\(|puts\(|perror\(|exit\(|g_print(err)?\(|std(out|err)\b)"
    ),
}
INCLUDE = re.compile(r'^#include "([\w/]+\.h)"', re.M)
TEXTS_AND_COMMENTS = re.compile(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/', re.S)

# From a file to those that it uses, each with how.
Uses = dict[Path, dict[Path, str]]


def add_includes(uses: Uses, sources: list[Path]) -> None:
    for source in sources:
        for header in map(Path, INCLUDE.findall(source.read_text())):
            if header in uses:
                uses[source][header] = f"includes {header}"


def add_calls(uses: Uses, sources: list[Path], objects: Path) -> None:
    compiled = {str(objects / s.with_suffix(".o")): s for s in sources if s.suffixes == [".c"]}
    command = ["nm", "--portability", "--print-file-name", "--extern-only", *compiled]
    symbols = [
        (compiled[path.rstrip(":")], name, kind)
        for line in subprocess.check_output(command, text=True).splitlines()
        for path, name, kind in [line.split()[:3]]
    ]
    defined_in = {name: file for file, name, kind in symbols if kind != "U"}
    for file, name, kind in symbols:
        if kind == "U" and name in defined_in:
            uses[file].setdefault(defined_in[name], f"calls {name}")


def layer_faults(uses: Uses) -> list[str]:
    return [
        f"{file}: {how}, but {file.parent}/ may not use {used.parent}/"
        for file, all_used in uses.items()
        for used, how in all_used.items()
        if LAYERS.index(used.parts[0]) > LAYERS.index(file.parts[0])
        or any(file.is_relative_to(one) and used.is_relative_to(other) for one, other in APART)
    ]


def between_sub_folders(uses: Uses) -> Uses:
    """The files of each sub-folder taken as one. A layer's own files stay apart."""

    def part_of(file: Path) -> Path:
        return Path(*file.parts[:2])

    parts: Uses = {part_of(file): {} for file in uses}
    for file, all_used in uses.items():
        for used, how in all_used.items():
            parts[part_of(file)].setdefault(part_of(used), f"({file.name}) {how}")
    return parts


def circle_faults(uses: Uses) -> list[str]:
    graph = {file: set(used) - {file} for file, used in uses.items()}
    faults: list[str] = []
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return faults
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            steps = [f"{file} {uses[file][used]}" for file, used in zip(circle, circle[1:])]
            faults.append(f"a circle: {'; '.join(steps)}")
            graph[circle[0]].remove(circle[1])


def reserved_faults(source: Path) -> list[str]:
    code = TEXTS_AND_COMMENTS.sub("", source.read_text())
    return [
        f"{source}: only {owner}/ may use {used}"
        for owner, pattern in RESERVED.items()
        if not source.is_relative_to(owner)
        for used in sorted({match[0] for match in pattern.finditer(code)})
    ]


def main() -> int:
    sources = sorted(path for layer in LAYERS for path in Path(layer).rglob("*.[ch]"))
    uses: Uses = {source: {} for source in sources}
    add_includes(uses, sources)
    add_calls(uses, sources, Path(sys.argv[1]))
    faults = layer_faults(uses)
    faults += circle_faults(uses) or circle_faults(between_sub_folders(uses))
    faults += [fault for source in sources for fault in reserved_faults(source)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
