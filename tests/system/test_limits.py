"""Each importer at each limit of docs/limits.md, and just past it."""

import gzip
import json
import pickle
import resource
from dataclasses import dataclass

import ascend_raw as raw
import kineto_traces as kineto
import msmonitor_files as msmonitor
import nccl_files as nccl
import pytest
import recorder_dumps as recorder
from ascend_summaries import Rank
from planted import group, op, pick
from sanitizers import IS_SANITIZED

MIB = 2**20
RANKS = GROUPS = 2**20
NAME, LINE, LEVELS = 16384, 8 * MIB, 128
HOLE = "@hole@"
CAPTURE = raw.Capture(ops=[raw.Op("allReduce", 0, 100, 200)], kernels=[raw.Kernel(0, 50, HOLE)])


def bound_memory():
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))


@pytest.fixture
def attempt(imported, tmp_path):
    """Imports one file in bounded memory."""

    def run(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        job = imported(path, status=None, preexec_fn=bound_memory)
        job.path = path
        return job

    return run


def assert_taken(job):
    assert "limit" not in job.message and "skipped" not in job.message
    assert job("ranks")


def assert_refused(job, words):
    assert any(str(job.path) in line and words in line for line in job.message.splitlines())


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def inspected(**header):
    job = nccl.Inspected(1)
    job.collective(job.world)
    (line,) = job.lines[0]
    return line | {"header": line["header"] | header}


def trace(name="gemm", **info):
    made = kineto.Trace(0, 1, {kineto.WORLD: [0]})
    made.kernel("first", 0, 1000)
    made.kernel(name, 1000, 2000)["extra"] = HOLE
    made.info |= info
    return made


def log(size=1):
    text = nccl.Logged(1).set_up(0, [0], [[0]]).text()
    return text.replace("nranks 1 ", f"nranks {size} ")


@dataclass
class Form:
    """A good file with a HOLE for a value that no reader needs, `level` levels down."""

    name: str
    text: str
    level: int = 1

    def filled(self, value):
        return self.text.replace(f'"{HOLE}"', value, 1)


EXTRA = {"extra": HOLE}
MONITOR_FILE = "msmonitor_1_20251127123437000_0.jsonl"
LINE_FORMS = {
    "events": Form("events.jsonl", lines(op(0, 0, 0, 1, **EXTRA), op(0, 1, 1, 2))),
    "msmonitor": Form(MONITOR_FILE, lines(msmonitor.call(1, 2, **EXTRA), msmonitor.call(3, 4))),
    "inspector": Form("a.log", lines(inspected() | EXTRA, inspected())),
}
WHOLE_FORMS = {
    "kineto": Form("a.json", trace().text(), level=0),  # It counts within an event's field.
    "recorder": Form("trace_0.json", json.dumps(recorder.dump([recorder.entry(0, 1)]) | EXTRA)),
    "ascend trace": Form(
        "rank0/trace_view.json",
        json.dumps([*raw.trace_events(CAPTURE), {"ph": "i"} | EXTRA]).replace(HOLE, "gemm", 1),
        level=2,
    ),
    "ascend summary": Form(
        "rank0/communication.json", json.dumps(Rank(0).in_step(Rank(0).operators()) | EXTRA)
    ),
}
FORMS = LINE_FORMS | WHOLE_FORMS


@pytest.mark.parametrize("kind", FORMS)
def test_nesting(attempt, kind):
    form = FORMS[kind]

    def nested(levels):
        more = levels - form.level
        return attempt(form.name, form.filled("[" * more + "]" * more))

    assert_taken(nested(LEVELS))
    for levels in LEVELS + 1, 10**6:
        assert_refused(nested(levels), "the limit of 128 levels")


def test_nesting_of_a_pickle(attempt):
    def nested(levels):
        value = 0
        for _ in range(levels - 3):  # The dump, its entries, and an entry.
            value = [value]
        return attempt("trace_0", pickle.dumps(recorder.dump([recorder.entry(0, 1, x=value)]), 2))

    assert_taken(nested(LEVELS))
    assert_refused(nested(LEVELS + 1), "the limit of 128 levels")


@pytest.mark.parametrize("kind", LINE_FORMS)
def test_line_length(attempt, kind):
    form = FORMS[kind]
    first, second = form.filled("0").splitlines(keepends=True)
    assert_taken(attempt(form.name, first.rjust(LINE) + second))
    past = attempt(form.name, second + first.rjust(LINE + 1))
    assert_refused(past, "longer than 8 MiB")
    assert len(past("ops")) == 1


def test_line_length_of_a_log(attempt):
    assert_taken(attempt("job.log", log() + "\n".rjust(LINE)))
    assert_refused(attempt("job.log", log() + "\n".rjust(LINE + 1)), "the limit of 8 MiB")


def test_row_length_of_a_table(attempt):
    header, row = Rank(0).step_csv().splitlines()

    def with_row_of(size):
        return attempt(
            "rank0/step_trace_time.csv",
            f"{header},Note\n{row},".ljust(len(header) + len(",Note\n") + size - 1, "x") + "\n",
        )

    assert_taken(with_row_of(LINE))
    assert_refused(with_row_of(LINE + 1), "longer than 8 MiB")


def endless(start, piece):
    """A gigabyte when unpacked."""
    return gzip.compress(start.encode()) + gzip.compress(piece * (4 * MIB // len(piece))) * 256


@pytest.mark.parametrize("kind", WHOLE_FORMS)
def test_one_endless_value(attempt, kind):
    form = FORMS[kind]
    assert_taken(attempt(form.name, form.filled(json.dumps("x" * 15 * MIB))))
    limit = "the limit of 64 MiB" if kind == "kineto" else "the limit of 16 MiB"
    assert_refused(attempt(form.name, endless(form.text.split(HOLE)[0], b"x")), limit)


def test_text_of_a_pickle(attempt):
    def with_text(size):
        return attempt(
            "trace_0", pickle.dumps(recorder.dump([recorder.entry(0, 1)]) | {"x": "x" * size}, 2)
        )

    assert_taken(with_text(16 * MIB))
    assert_refused(with_text(16 * MIB + 1), "the limit of 16 MiB")


@pytest.mark.parametrize("kind", [*LINE_FORMS, "log"])
def test_a_gzip_bomb(attempt, kind):
    form = FORMS.get(kind, Form("job.log", log()))
    job = attempt(form.name + ".gz", endless(form.filled("0"), b"\0"))
    assert_refused(job, "the limit of 256 MiB plus 200 times its size")
    assert job("ranks")


@pytest.mark.heavy
def test_what_packs_well_and_is_below_the_limit_is_read(attempt):
    blank = gzip.compress(b"\n".rjust(4 * MIB))
    start, end = (gzip.compress(lines(op(0, seq, seq, seq + 1)).encode()) for seq in (0, 1))
    job = attempt("events.jsonl.gz", start + blank * 64 + end)
    assert_taken(job)
    assert len(job("ops")) == 2


@pytest.mark.heavy
def test_a_gzip_bomb_that_is_a_database(attempt, tmp_path):
    whole = raw.write_database(tmp_path / "made", CAPTURE).read_bytes()
    job = attempt("rank0/msprof_1.db.gz", gzip.compress(whole) + endless("", b"\0"))
    assert_refused(job, "the limit of 256 MiB plus 200 times its size")


def test_name_length_in_an_events_file(attempt):
    job = attempt("events.jsonl", lines(*(op(0, 0, 0, 1, group="g" * n) for n in (NAME, NAME + 1))))
    assert_refused(job, ":2: group is longer than 16384 bytes")
    assert pick(job("groups"), "group") == ["g" * NAME]


@pytest.mark.parametrize("kind", ["kineto", "msmonitor", "recorder"])
def test_a_profilers_long_name_is_cut(attempt, kind):
    def named(size):
        name = "n" * size
        text = {
            "kineto": lambda: trace(name).text(),
            "msmonitor": lambda: lines(msmonitor.kernel(1, 2, name)),
            "recorder": lambda: json.dumps(recorder.dump([recorder.entry(0, 1, group=(name, ""))])),
        }[kind]()
        job = attempt(FORMS[kind].name, text)
        assert f'"{name[:NAME]}"' in job.client.run("export", job.name).stdout
        return job

    assert_taken(named(NAME - 1))
    assert_refused(named(NAME + 1), "cut at the limit of 16384 bytes")


def test_length_of_inspectors_ids(attempt):
    assert_taken(attempt("a.log", lines(inspected(id="a" * 47))))
    assert_refused(attempt("a.log", lines(inspected(id="a" * 48))), "the limit of 47 bytes")


RANKED = {
    "events": lambda rank: ("events.jsonl", lines(op(rank, 0, 0, 1))),
    "kineto": lambda rank: ("a.json", trace(rank=rank, world_size=None, pg_config=[]).text()),
    "recorder": lambda rank: (f"trace_{rank}.json", FORMS["recorder"].text),
    "msmonitor": lambda rank: (f"msmonitor_1_2_{rank}.jsonl", FORMS["msmonitor"].text),
}


@pytest.mark.parametrize("kind", RANKED)
def test_ranks(attempt, kind):
    assert pick(attempt(*RANKED[kind](RANKS - 1))("ranks"), "rank") == [RANKS - 1]
    words = "the limit of 1048576 ranks" if kind == "kineto" else "from 0 to 1048575"
    assert_refused(attempt(*RANKED[kind](RANKS)), words)


def test_ranks_of_an_ascend_capture(imported, tmp_path):
    def ranked(rank):
        return imported(Rank(rank).write(tmp_path / f"{rank}_ascend_pt"))

    assert RANKS - 1 in pick(ranked(RANKS - 1)("ranks"), "rank")
    assert ranked(RANKS).warned(f"profiler_info_{RANKS}.json", "the limit of 1048576 ranks")


SIZED = {
    "inspector": lambda size: ("a.log", lines(inspected(n_ranks=size))),
    "log": lambda size: ("job.log", log(size)),
    "kineto": lambda size: ("a.json", trace(world_size=size, pg_config=[]).text()),
}


@pytest.mark.heavy
@pytest.mark.parametrize("kind", SIZED)
def test_size_of_a_group(attempt, kind):
    assert_taken(attempt(*SIZED[kind](RANKS)))
    assert_refused(attempt(*SIZED[kind](RANKS + 1)), "the limit of 1048576 ranks")


def test_a_short_trace_cannot_stand_for_endless_members(attempt):
    groups = [{"pg_name": str(number), "pg_size": RANKS} for number in range(1000)]
    job = attempt("a.json", trace(world_size=RANKS, pg_config=groups).text())
    assert_refused(job, "more members than the limit of 4194304")


@pytest.mark.heavy
def test_a_group_of_all_ranks_is_stored(attempt):
    text = json.dumps(group(list(range(RANKS))), separators=(",", ":"))
    job = attempt("events.jsonl", f"{text}\n{lines(op(0, 0, 0, 1))}")
    assert not job.warnings
    assert pick(job("groups"), "ranks") == [list(range(RANKS))]


@pytest.mark.heavy
def test_number_of_groups(attempt):
    text = "".join(f'{{"type":"member","rank":0,"group":{n}}}\n' for n in range(GROUPS + 1))
    assert_refused(attempt("events.jsonl", text), "more groups than the limit of 1048576")
