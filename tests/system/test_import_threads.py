"""An import says and stores the same, however many files it reads at once."""

import re

import pytest
from ascend_summaries import write_job
from harness import commwatch, write_events
from kineto_traces import PAIRS, play, write_traces
from nccl_files import Inspected, Logged, text_of
from planted import op
from recorder_dumps import dump, entry, write_dumps

RANKS = [0, 1, 2, 3]


def events(folder):
    """The first file is the longest, so the others are done before it."""
    for rank in RANKS:
        calls = [op(rank, seq, 10 * seq, 10 * seq + 5) for seq in range(20 if rank else 2000)]
        write_events(folder / f"{rank}.jsonl", calls)


def nccl(folder):
    """Each process has a second file, which repeats some calls of the first."""
    planted = Inspected(4)
    for _ in range(20):
        planted.collective(planted.world)
    for rank, lines in enumerate(planted.lines):
        planted.path(folder / "old", rank).write_text(text_of(lines[:12]))
        planted.path(folder / "new", rank).write_text(text_of(lines[8:]))
    Logged(4).set_up(0, RANKS, [RANKS]).save(folder / "info.log")


FORMATS = {
    "events": events,
    "kineto": lambda folder: write_traces(folder, play(PAIRS, range(6))),
    "ascend": write_job,
    "nccl": nccl,
    "recorder": lambda folder: write_dumps(
        folder, {rank: dump([entry(seq, seq + 1) for seq in range(9)]) for rank in RANKS}
    ),
}


def outcome(job):
    """Without the job's name, of which a source's id is made too."""
    exported = re.sub(r'"source":"\w+"', "", job.client.run("export", job.name).stdout)
    return job.message.replace(job.name, ""), sorted(exported.splitlines())


@pytest.mark.parametrize("form", FORMATS)
def test_threads_change_neither_records_nor_messages(imported, tmp_path, form):
    FORMATS[form](tmp_path)
    for path in sorted(each for each in tmp_path.rglob("*") if each.is_file())[1::2]:
        path.write_bytes(path.read_bytes()[:-30])
    alone, together = (imported(tmp_path, "--threads", threads) for threads in (1, 3))
    assert len(alone.warnings) > 1 and alone("ops")
    assert outcome(together) == outcome(alone)


def test_no_threads_at_all_is_wrong_usage(tmp_path):
    done = commwatch("analyze", tmp_path, env={"COMMWATCH_THREADS": 0}, status=2)
    assert "--threads takes a number from 1 to 1024, not '0'" in done.stderr
