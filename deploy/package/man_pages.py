"""usage: man_pages.py BIN MAN

Writes the man pages from what the programs in BIN give as their help, so that a page follows from
the same declarations as the flags and columns that it describes.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

DAEMONS = ("commwatch-agent", "commwatch-aggregator")
# So wide that argp wraps nothing, and puts every meaning in one column.
ARGP = {"ARGP_HELP_FMT": "rmargin=2000,opt-doc-col=60,header-col=0,long-opt-col=2,short-opt-col=2"}
LISTED = r"^  ([a-z][a-z-]*)  "
LEAST_CONTINUATION = 10  # A line that is indented so far goes on with the entry above it.


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, env=ARGP, text=True, stdin=subprocess.DEVNULL)


def escaped(text: str) -> str:
    for plain, spelt in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("~", r"\(ti"):
        text = text.replace(plain, spelt)
    return r"\&" + text


def entries(lines: list[str]) -> Iterator[str]:
    for line in lines:
        if len(line) - len(line.lstrip()) >= LEAST_CONTINUATION:
            yield escaped(line.strip())
            continue
        term, *meaning = re.split(r" {2,}", line.strip(), maxsplit=1)
        yield from (".TP", rf"\fB{escaped(term)}\fR", *map(escaped, meaning))


def section(block: str) -> Iterator[str]:
    """A paragraph, or indented lines under a heading."""
    first, *rest = lines = block.splitlines()
    if first.startswith(" "):
        yield from (".SH FLAGS", *entries(lines))
    elif not rest or not rest[0].startswith(" "):
        yield from (".PP", *map(escaped, lines))
    elif first.startswith("Example"):
        yield from (".SH EXAMPLES", ".EX", *(escaped(line[2:]) for line in rest), ".EE")
    else:
        is_variant = first.startswith("Columns with")
        yield f".SS {escaped(first)}" if is_variant else f".SH {first.rstrip(':').upper()}"
        # A variant begins with a sentence, where an entry would have a name in lower case.
        while is_variant and rest and not re.match(r"  [a-z0-9_]+(  |$)", rest[0]):
            yield escaped(rest.pop(0).strip())
        yield from entries(rest)


def page(name: str, number: int, release: str, help_text: str, others: list[str]) -> str:
    usage, _, text = help_text.partition("\n")
    blocks = text.strip("\n").split("\n\n")
    summary = " ".join(blocks[0].split()).rstrip(".")
    day = time.strftime("%F", time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))))
    lines = [
        f'.TH {name.upper()} {number} {day} "{release}"',
        *(".nr HY 0", ".nh", ".ad l", ".SH NAME"),
        rf"{name} \- {escaped(summary[0].lower() + summary[1:])[2:]}",
        *(".SH SYNOPSIS", escaped(usage.partition(" ")[2]), ".SH DESCRIPTION"),
        *(line for block in blocks for line in section(block.strip("\n"))),
        *(".SH SEE ALSO", escaped(", ".join([*others, "/usr/share/doc/commwatch"]))),
    ]
    return "\n".join(lines) + "\n"


def main(programs: Path, folder: Path) -> None:
    cli = programs / "commwatch"
    release, overview = output_of(cli, "--version").strip(), output_of(cli, "--help")
    commands = re.findall(LISTED, overview, re.MULTILINE)
    helps = {("commwatch", 1): overview}
    helps |= {(f"commwatch-{name}", 1): output_of(cli, "help", name) for name in commands}
    for group in commands:
        _, _, listed = helps[f"commwatch-{group}", 1].partition("\nCommands\n")
        for name in re.findall(LISTED, listed.partition("\n\n")[0], re.MULTILINE):
            helps[f"commwatch-{group}-{name}", 1] = output_of(cli, "help", group, name)
    helps |= {(name, 8): output_of(programs / name, "--help") for name in DAEMONS}
    for (name, number), text in helps.items():
        others = [f"{n}({s})" for n, s in helps if (n == "commwatch") != (name == "commwatch")]
        path = folder / f"man{number}/{name}.{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page(name, number, release, text, others))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
