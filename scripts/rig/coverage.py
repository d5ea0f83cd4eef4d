# SPDX-License-Identifier: GPL-2.0
"""`make coverage`: turns the counts that guests have left into a report for each module.

A line counts as run if it ran on any kernel. Compilers differ on which lines hold code, so only
those count on which all builds agree. What is known of a file is kept until it changes, so that
suites can be measured one by one.
"""

import json
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

from . import settings
from .build import OUTPUT, sources
from .host import CHECKOUT, RigError, digest, exit_after, tool
from .kernels import KERNELS

KNOWN = OUTPUT / "coverage.json"
DETAILS = OUTPUT / "coverage.txt"
GOAL = 90
FUNCTION_TAG, ARCS_TAG = 0x01000000, 0x01a10000


@dataclass
class Source:
    """`lines` has the function of each line that holds code, and `run` those that have run."""

    version: str
    lines: dict[str, str] = field(default_factory=dict)
    run: list[int] = field(default_factory=list)

    @property
    def missed(self) -> list[int]:
        return sorted(set(map(int, self.lines)) - set(self.run))

    def add(self, report: list[dict[str, Any]]) -> None:
        """Take in gcov's lines for one build."""
        self.lines = {str(line["line_number"]): line.get("function_name", "") for line in report
                      if not self.lines or str(line["line_number"]) in self.lines}
        run = {*self.run, *(line["line_number"] for line in report if line["count"] > 0)}
        self.run = sorted(number for number in run if str(number) in self.lines)


def write_data_files(folder: Path) -> None:
    """Sum the counts of a build's guests into the files that gcov reads."""
    units: dict[Path, dict[tuple[int, ...], list[int]]] = defaultdict(dict)
    for log in folder.glob("counts/*"):
        for line in log.read_text().splitlines():
            name, *words = line.split()
            numbers, unit = list(map(int, words)), units[Path(name)]
            function = tuple(numbers[:3])
            unit[function] = [old + new for old, new in
                              zip_longest(unit.get(function, []), numbers[3:], fillvalue=0)]
        log.unlink()

    for notes in folder.glob("tree/**/*.gcno"):
        data = notes.with_suffix(".gcda")
        records = (struct.pack(f"<7I{len(arcs)}Q", FUNCTION_TAG, 12, *function, ARCS_TAG,
                               8 * len(arcs), *arcs) for function, arcs in units[data].items())
        data.write_bytes(b"adcg" + notes.read_bytes()[4:16] + b"".join(records) + bytes(4))


def has_code(source: Path) -> bool:
    notes = source.with_suffix(".gcno")
    return notes.exists() and struct.pack("<I", FUNCTION_TAG) in notes.read_bytes()[16:]


def add_build(known: dict[str, Source], folder: Path) -> None:
    tree, gcov = folder / "tree", KERNELS[folder.name.removesuffix("-line")].gcov
    write_data_files(folder)
    objects = [tree / name for name in known if name.endswith(".c") and has_code(tree / name)]
    reported: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for unit in tool(gcov, "--json-format", "--stdout", *objects).splitlines():
        for file in json.loads(unit)["files"]:
            reported[os.path.relpath(tree / file["file"], tree)] += file["lines"]
    for name in reported.keys() & known.keys():
        known[name].add(reported[name])


def gather(keep: bool) -> dict[str, Source]:
    kept = json.loads(KNOWN.read_text()) if keep and KNOWN.exists() else {}
    known = {}
    for path in sources("drivers", "net", "include"):
        name, version = str(path.relative_to(CHECKOUT)), digest([path.read_bytes()])
        same = name in kept and kept[name]["version"] == version
        known[name] = Source(**kept[name]) if same else Source(version)
    for folder in OUTPUT.glob("*-line"):
        if any(folder.glob("counts/*")):
            add_build(known, folder)
    KNOWN.write_text(json.dumps({name: asdict(source) for name, source in known.items()}))
    return known


def gaps(name: str, source: Source) -> Iterator[str]:
    # gcov gives no name to a function that has only been inlined.
    entered = {"", *(source.lines[str(number)] for number in source.run)}
    for function, numbers in groupby(source.missed, lambda number: source.lines[str(number)]):
        first, *rest = numbers
        yield " ".join([f"{name}:{first}:", function,
                        *(map(str, [first, *rest]) if function in entered else ["never ran"])])


def main() -> int:
    whole = not settings.text("SUITE") and not settings.text("ONLY")
    known = gather(keep=not whole)
    modules = defaultdict(list)
    for name, source in known.items():
        if source.lines:
            modules[Path(name).parent].append(source)
    if not modules:
        raise RigError("No guest has left any counts.")

    details = [gap for name, source in known.items() for gap in gaps(name, source)]
    DETAILS.write_text("".join(f"{gap}\n" for gap in details))
    print(*(gap for gap in details if gap.endswith("never ran")), sep="\n")
    print("\n| Folder | Lines | Run | Share |\n|---|--:|--:|--:|")
    shares = []
    for folder, files in modules.items():
        lines, run = sum(len(file.lines) for file in files), sum(len(file.run) for file in files)
        shares.append(1000 * run // lines / 10)
        print(f"| `{folder}` | {lines} | {run} | {shares[-1]}% |")
    print(f"\nEvery line that has not run is in {DETAILS}")
    if whole and min(shares) < GOAL:
        raise RigError(f"A module is below {GOAL}%.")
    return 0


if __name__ == "__main__":
    exit_after(main)
