"""The manual's links lead somewhere, and its commands work."""

import os
import re
import shutil
import subprocess

import ascend_raw
import ascend_summaries
import kineto_traces
import msmonitor_files
import nccl_files
import planted_systems
import pytest
import recorder_dumps
import statistics_files
from harness import BIN, ROOT, TEST, Client, environment
from simulated import simulate

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# At the start of a line, or after a prompt, a launcher or "$(".
COMMAND = r"(?m)(?:^ *|^\$ |^\w+=.*? |-np \d+ |srun |-- |\$\()(commwatch(?:-[a-z]+)? [^);#\n]*)"
DAEMON = r"commwatch-(agent|aggregator) "
LOCKED = "--server monitor:7460 --tls-ca"
# These do not end by themselves, or need a job, an agent or another machine.
ONLY_PARSED = r"commwatch (run|serve|deliver|doctor|bench run)|--follow|--server "


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def blocks(page, language="(?:sh)?"):
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())
    return [text for said, text in found if re.fullmatch(language, said)]


def commands(page):
    text = "".join(blocks(page) + re.findall(r"(?m)^    commwatch .*\n", prose(page)))
    found = re.findall(COMMAND, text.replace("\\\n", ""))
    return [each.strip() for each in found if " [--" not in each]  # That is a synopsis.


def shell(line, folder, **variables):
    path = os.pathsep.join([str(BIN), str(TEST), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", line],
        cwd=folder,
        env=environment(PATH=path, **variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"


def with_flag(line, flag):
    """Flags are read from the left, so a wrong one fails before this one is met."""
    return re.sub(r" -- .*|$", f" {flag}", line, count=1)


def write_captures(folder):
    ascend_summaries.write_job(folder / "profile", "text")
    op = ascend_raw.Op("allReduce", 0, start=0, duration=5000)
    events = ascend_raw.trace_events(ascend_raw.Capture(ops=[op]))
    shutil.copy(ascend_raw.write_trace(folder / "raw", events), folder)
    kineto_traces.write_traces(folder / "traces", kineto_traces.play(kineto_traces.PAIRS, [1, 2]))
    dump = recorder_dumps.dump([recorder_dumps.entry(0, 1)])
    recorder_dumps.write_dumps(folder / "dumps", {0: dump, 1: dump})
    for rank, lines in enumerate(msmonitor_files.job(2, 3)):
        msmonitor_files.write(folder / "logs", rank, lines)
    inspected = nccl_files.Inspected(2)
    inspected.collective(inspected.world)
    inspected.save(folder / "inspector")
    nccl_files.Logged(2).set_up(0, [0, 1], [[0, 1]]).save(folder / "slurm-4711.out")
    for name in "stats.json", "stats-rank0.json", "stats-rank1.json":
        spills = {"copy-device-to-host-bytes": (2, 4096, 2048)}
        (folder / name).write_text(statistics_files.as_json(spills))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A folder with the files that the manual names, and a store with its jobs and systems."""
    folder = tmp_path_factory.mktemp("manual")
    write_captures(folder)
    shell(blocks(ROOT / "docs/security.md")[0], folder)
    shell(blocks(ROOT / "docs/shards.md", "sh")[0], folder)
    (folder / "monitor.conf").write_text(blocks(ROOT / "docs/shards.md", "ini")[0])
    store = Client("--data", folder / "store")
    simulate(folder, "--steps", 20, "--slow-rank", 5, "--transfers", "--events-dir", folder / "run")
    with (folder / "run/card.jsonl").open("w") as file:
        file.write('{"type":"rank","rank":8,"device":"GPU-6b3f0c1e-52a7-4d19-8e40-7c2d91a5b3f8"}')
    for job in "llama", "melt", "last-week":
        store.run("import", folder / "run", "--job", job)
    store.run("import", *folder.glob("stats-*"), "--job", "shuffle")
    runs = planted_systems.whole_matrix([2, 4, 8])
    for system in "su1", "pilot", "laptop":
        planted_systems.System(store, folder, system, runs)
    pairs = [planted_systems.run("all_reduce", 2, hosts=rack) for rack in "abc"]
    planted_systems.System(store, folder, "su1-pairs", pairs)
    (folder / "pair-logs").mkdir()
    for name in "pair-logs/run.log", "logs/run.log", "host.log":
        shutil.copy(folder / "run.log", folder / name)
    return folder


@pytest.mark.parametrize("page", filter(commands, PAGES), ids=lambda page: page.name)
def test_the_commands_that_a_page_shows_succeed(page, planted, cluster, tmp_path):
    folder = shutil.copytree(planted, tmp_path / "page")
    if LOCKED in page.read_text():
        locks = ("--tls-cert", folder / "tls.crt", "--tls-key", folder / "tls.key")
        address = cluster.aggregator(*locks, "--access", folder / "access").address
    for number, line in enumerate(commands(page)):
        if re.match(DAEMON, line):
            shell(with_flag(line, "--check-config"), folder)
        elif LOCKED in line:
            shell(
                line.replace("monitor:7460", address), folder, COMMWATCH_TLS_SERVER_NAME="monitor"
            )
        elif re.search(ONLY_PARSED, line):
            shell(with_flag(line, "--help"), folder)
        else:
            store = shutil.copytree(planted / "store", tmp_path / f"store-{number}")
            shell(line, folder, COMMWATCH_DATA=store)


def test_the_commands_in_running_text_exist_and_take_those_flags(tmp_path):
    named = {line for page in PAGES for line in re.findall(r"`(commwatch [^`]+)`", prose(page))}
    assert "commwatch nodes --by device" in named
    for line in named:
        if not re.match(
            r"commwatch (VIEW|bench NAME|store \d)", line
        ):  # The last is a file's text.
            shell(with_flag(line, "--help"), tmp_path)
