"""`bench report`, read back as a browser or a Markdown viewer would."""

import base64
import re
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from harness import Cluster
from planted_systems import GIB, KIB, MIB, System, run, truth, whole_matrix
from pytest import approx

pytestmark = pytest.mark.heavy

HOSTILE = "<script>alert(1)</script> | *a* [b](c) & 'd' \"e\""


class Page(HTMLParser):
    """`tables` has the rows under each heading, as lists of texts."""

    def __init__(self, text):
        super().__init__()
        self.tables, self.tags, self.attributes, self.text, self.heading = {}, [], set(), "", ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag in ("h2", "h3", "td"):
            self.text = ""
        elif tag == "tr":
            self.row = []

    def handle_data(self, data):
        self.text += data

    def handle_endtag(self, tag):
        if tag in ("h2", "h3"):
            self.heading = self.text
        elif tag == "td":
            self.row.append(self.text)
        elif tag == "tr" and self.row:
            self.tables.setdefault(self.heading, []).append(self.row)

    def row_of(self, heading, *start):
        (row,) = [row for row in self.tables[heading] if tuple(row[: len(start)]) == start]
        return row[len(start) :]


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("reports"))
    client = cluster.aggregator().client
    yield lambda name, runs: System(client, cluster.folder, name, runs)
    cluster.close()


@pytest.fixture(scope="module")
def whole(plant):
    return plant("whole", whole_matrix([2, 4, 8]))


def report(system, *args):
    return Page(system.run("report", *args).stdout)


def test_each_operation_has_its_table_of_both_masks_and_two_charts(whole):
    page = report(whole)
    assert page.row_of("Summary", "Cells") == ["80 of 80 met, 0 against the rules, 0 missing"]
    assert page.tags.count("svg") == 8
    for collective in "all_reduce", "all_gather", "reduce_scatter", "alltoall":
        single, split = (truth(collective, GIB, 8, mask=mask) for mask in (0, 1))
        figures = page.row_of(collective, "half", "1 GiB")[:4]
        assert [float(text) for text in figures[:2]] == approx([single, split], rel=1e-3)
        assert figures[2:] == [f"{split / single - 1:+.1%}", f"{single / split:.2f}"]
        assert {row[-1] for row in page.tables[collective]} == {"met"}
    assert page.row_of("The measured system", "Ranks in all") == ["32", "logs"]
    assert "16 in the first group" in page.row_of("The measured system", "Communicators")[0]


def test_the_optimal_size_is_named_for_each_mask(whole):
    page = report(whole)
    for mask in 0, 1:
        speeds = {
            s: s / truth("all_gather", s, 8, mask=mask) for s in (MIB << p for p in range(16))
        }
        size = min(s for s, speed in speeds.items() if speed >= 0.95 * max(speeds.values()))
        assert page.row_of("all_gather", "float", f"Optimal for 0x{mask}: {size // MIB} MiB")


def test_a_projection_has_all_cells_with_ranges_methods_and_runs(whole):
    page = report(whole, "--project", 384, "--ranks-per-node", 8)
    assert page.row_of("Summary", "Projection") == ["80 of 80 cells on 384 nodes"]
    cells = page.row_of("all_reduce, projected", "bfloat16", "4 KiB")
    for mask in 0, 1:
        expected = truth("all_reduce", 4 * KIB, 384, 8, mask)
        low, high = map(float, cells[2 * mask + 1].split(" to "))
        assert float(cells[2 * mask]) == approx(expected, rel=0.01) and low < expected < high
    model, ranks, runs, *_ = page.row_of(
        "Method and supporting measurements", "alltoall half, mask 0x1"
    )
    assert model.startswith("direct model") and ranks == "1536"
    assert [page.row_of("Runs", n)[1:5] for n in runs.split(", ")] == [
        ["alltoall", str(nodes), str(4 * nodes), "0x1"] for nodes in (2, 4, 8)
    ]
    assert page.row_of("The projected system", "Accelerators")[0] == "3072"
    assert page.row_of("The projected system", "Hardware")[0] == "missing"


def test_what_is_missing_is_marked_and_its_command_supplies_it(plant):
    system = plant("it's bare", [run("all_reduce", n) for n in (2, 4)])
    made = system.run("report", "--project", 64)
    assert "mapping, hardware, system-software, library, suite, build-options" in made.stderr
    rows = [
        row
        for name, table in Page(made.stdout).tables.items()
        for row in table
        if name.startswith("The ") and row[1].startswith("missing")
    ]
    assert len(rows) >= 12
    commands = [shlex.split(command) for *_, command in rows]
    assert {tuple(words[:4]) for words in commands} == {
        ("commwatch", "bench", "describe", system.name)
    }
    system.run("describe", *(words[4] for words in commands))
    made = system.run("report", "--project", 64)
    assert Page(made.stdout).row_of("Summary", "Configuration") == ["complete"]
    assert "missing" not in made.stderr


def test_failed_runs_and_other_scales_give_no_figure_and_no_speedup(plant):
    system = plant(
        "flawed",
        [
            run("all_reduce", 4, facts={"aggregation": None}),
            run("all_reduce", 2, mask=1),
            run("all_gather", 4, footer="9 FAILED"),
            run("alltoall", 4, sizes=[], facts={"skipped": "size=4096 type=half reason=no room"}),
        ],
    )
    page = report(system, "--project", 64)
    *_, change, speedup, _, rules = page.row_of("all_reduce", "float", "1 GiB")
    assert (change, speedup) == ("-", "-")
    assert "aggregation is unknown" in rules and "nodes: 2, not 4" in rules
    assert page.row_of("all_gather", "float", "1 GiB")[:2] == ["missing", "missing"]
    assert page.row_of("Summary", "Runs") == ["4, of which 1 failed"]
    assert page.row_of("The measured system", "Buffer mode")[0] == "in place"
    assert "too little data" in page.row_of("Summary", "Projection")[0]
    assert "--aggregation" in page.row_of("The measured system", "Timing aggregation")[1]
    system.import_paths(system.folder / "run.log", "--aggregation", "max")
    assert report(system).row_of("The measured system", "Timing aggregation")[0] == "max"


def test_users_text_stays_text_and_nothing_is_fetched(plant):
    system = plant("<b>x", [run("all_reduce", 2, facts={"mapping": HOSTILE})])
    system.run("describe", f"hardware={HOSTILE}", f"remark={HOSTILE}")
    page = report(system)
    assert page.row_of("The measured system", "Hardware") == [HOSTILE, "stated"]
    assert page.row_of("The measured system", "Rank-to-accelerator mapping") == [HOSTILE, "logs"]
    assert not {"script", "b", "link", "img", "a"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    markdown = system.run("report", "--format", "markdown").stdout
    (line,) = [line for line in markdown.splitlines() if line.startswith("| Hardware")]
    assert "<" not in markdown and len(re.findall(r"(?<!\\)[|*\[]", line)) == 4


def test_markdown_is_chosen_by_the_files_name_and_holds_its_charts(whole, tmp_path):
    whole.run("report", "--output", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert text.startswith("# Collective benchmarks of whole\n")
    assert f"| half | 1 GiB | {truth('all_reduce', GIB, 8):.4g} |" in text
    images = dict(re.findall(r"^\[(chart-\d+)\]: data:image/svg\+xml;base64,(\S+)$", text, re.M))
    assert re.findall(r"!\[.*\]\[(.*)\]", text) == list(images) and len(images) == 8
    for image in images.values():
        assert ElementTree.fromstring(base64.b64decode(image, validate=True)).tag.endswith("svg")


@pytest.mark.parametrize("args", [["--format", "pdf"], ["--link-speed", "2x"], ["--project", 0]])
def test_wrong_usage_leaves_no_file(whole, tmp_path, args):
    whole.run("report", "--output", tmp_path / "report.html", *args, status=2)
    assert not list(tmp_path.iterdir())
