"""How the files of synthetic Ascend captures are found, grouped and given ranks."""

import shutil

import pytest
from ascend_summaries import (
    HASH,
    OUTPUT,
    Rank,
    elapsed_ms,
    write,
    write_job,
    write_merged_db,
    write_merged_text,
)
from planted import pick


def elapsed(job, *args):
    return job.by_rank("durations", "elapsed_ms", *args)


def planted(*ranks, times=1):
    return {rank: times * elapsed_ms(rank) for rank in ranks}


def test_a_named_file_is_described_by_the_files_above_it(imported, tmp_path):
    root = Rank(2).write(tmp_path / "any [name]")
    group = {"group_name": "dp", "group_rank": 2, "global_ranks": [6, 0, 2, 1]}
    metadata = {
        "distributed_args": {"rank": 2, "world_size": 8, "sequence_parallel": True},
        "ENV_VARIABLES": {"HCCL_ALGO": "ring", "HCCL_RDMA_TC": ""},
        "parallel_group_info": {"group_name_0": group},
    }
    write(root / "profiler_metadata.json", metadata)
    job = imported("communication_matrix.json", cwd=root / OUTPUT)
    assert not job.warnings
    settings = {"profiler_level": "Level1", "world_size": "8", "sequence_parallel": "true"}
    assert pick(job("ranks"), "rank", "versions", "settings") == [
        (2, {"cann": "8.1"}, settings | {"HCCL_ALGO": "ring"})
    ]
    assert pick(job("groups"), "group", "role", "ranks") == [(HASH, "dp", [0, 1, 2, 6])]
    assert pick(job("matrix"), "src", "dst") == [(2, 6)]


def test_folders_may_have_any_names(imported, tmp_path):
    for rank, name in enumerate(["b", "a"]):
        (Rank(rank).write(tmp_path / name) / OUTPUT).rename(tmp_path / name / "out")
    job = imported(tmp_path)
    assert not job.warnings
    assert elapsed(job) == planted(0, 1)


@pytest.mark.parametrize("suffix", ["_{}", "-rank{}"])
def test_loose_files_of_several_ranks_are_told_apart_by_name(imported, tmp_path, suffix):
    for rank in 1, 3:
        Rank(rank).write_text(tmp_path, suffix.format(rank))
    job = imported(tmp_path)
    assert job.warned("guessing 3 from the name")
    assert elapsed(job) == planted(1, 3)
    assert job.by_rank("overlap", "computing_us") == {1: 1501.25, 3: 1503.25}


def test_a_folder_name_is_a_guess_at_the_rank(imported, tmp_path):
    Rank(3).write_text(tmp_path / "rank_3" / OUTPUT)
    job = imported(tmp_path)
    assert job.warned("guessing 3 from the name")
    assert elapsed(job) == planted(3)


def test_ranks_that_nothing_names_are_kept_apart(imported, tmp_path):
    for rank, name in enumerate("abc"):
        write(tmp_path / f"{name}.json", Rank(rank).operators())
    job = imported(tmp_path)
    assert len(job.warnings) == 3
    assert elapsed(job) == planted(0, 1, 2)


def test_the_devices_of_a_second_host_follow_those_of_the_first(imported, tmp_path):
    for rank in range(4):
        root, device = tmp_path / f"PROF_{9 - rank}", rank % 2
        write(root / "analyze/communication.json", Rank(rank).operators())
        info = {"rank_id": -1, "hostname": f"node-{rank // 2}"}
        write(root / f"device_{device}/info.json.{device}", info)
    assert elapsed(imported(tmp_path)) == planted(0, 1, 2, 3)


def test_a_job_that_was_not_distributed_is_rank_0(imported, tmp_path):
    write(tmp_path / "profiler_info.json", {"config": {"experimental_config": {}}})
    write(tmp_path / OUTPUT / "step_trace_time.csv", Rank(0, device=3).step_csv())
    job = imported(tmp_path)
    assert not job.warnings
    assert job.by_rank("ranks", "device") == {0: 3}


def test_rank_overrides_the_files(imported, tmp_path):
    job = imported(Rank(1).write(tmp_path / "a"), "--rank", 5)
    assert elapsed(job) == {5: elapsed_ms(1)}
    assert elapsed(job.more(tmp_path / "a", "--rank", 6)) == dict.fromkeys([5, 6], elapsed_ms(1))
    loose = write(tmp_path / "loose.json", Rank(1).operators())
    assert "guessing" in job.client.run("analyze", loose).stderr
    assert "guessing" not in job.client.run("analyze", loose, "--rank", 4).stderr


@pytest.mark.parametrize("make", [write_job, write_merged_text])
def test_rank_is_refused_for_several_ranks(imported, tmp_path, make):
    job = imported(make(tmp_path), "--rank", 1, status=2)
    assert "--rank is for one rank's files" in job.message
    assert job.client.job(job.name) is None
    job.client.run("analyze", tmp_path, "--rank", 1, status=2)


@pytest.mark.parametrize("text", ["-1", "two", "1,2", "1048576", ""])
def test_rank_must_be_a_rank(imported, tmp_path, text):
    assert "--rank" in imported(Rank(0).write(tmp_path), f"--rank={text}", status=2).message


def test_two_ranks_that_claim_one_number_are_not_mixed(imported, tmp_path):
    Rank(0).write(tmp_path / "a")
    Rank(1).write_text(Rank(0).write(tmp_path / "b") / OUTPUT)
    job = imported(tmp_path)
    assert job.warned("/b/", "left out", "also of rank 0")
    assert elapsed(job) == planted(0)


def test_nothing_counts_twice(imported, tmp_path):
    write_job(tmp_path / "text", ranks=[0, 1])
    shutil.copytree(tmp_path / "text", tmp_path / "copy")
    write_job(tmp_path / "db", "db", ranks=[1, 2])
    write_merged_text(tmp_path / "merged")
    write_merged_db(tmp_path / "merged")
    together = imported(tmp_path)
    assert not together.warnings
    together.more(tmp_path)
    piecemeal = imported(tmp_path / "merged")
    for path in sorted(path for path in tmp_path.rglob("*") if path.parent.name == OUTPUT)[::2]:
        piecemeal.more(path)
    for job in together, piecemeal:
        assert elapsed(job) == planted(0, 1, 2, 3)
        assert pick(job("matrix"), "size_mb") == [126] * 4
        assert pick(job("overlap"), "free_us") == [1234.5] * 4


@pytest.mark.parametrize("form", ["text", "db"])
def test_successive_captures_all_count_whatever_their_forms(imported, tmp_path, form):
    write_job(tmp_path / "first", ranks=[0, 1])
    write_job(tmp_path / "second", form, ranks=[0, 1], step=20)
    job = imported(tmp_path)
    assert not job.warnings
    assert elapsed(job) == planted(0, 1, times=2)
    assert elapsed(job, "--step", 7) == planted(0, 1)
    assert pick(job("overlap"), "free_us") == [2 * 1234.5] * 2


def test_of_two_runs_the_newer_is_taken_whole(imported, tmp_path):
    write_job(tmp_path / "a-new", ranks=[0, 1], later_s=3600)
    write_job(tmp_path / "b-old")
    write_merged_text(tmp_path / "b-old" / "cluster_analysis_output")
    job = imported(tmp_path)
    assert job.warned("b-old/node_100", "earlier run", "a-new")
    assert job.warned("cluster_communication.json", "another run")
    assert elapsed(job) == planted(0, 1)
    assert min(pick(job("timeline"), "started_at")) > (1_760_000_000 + 3600) * 10**9


def test_ranks_recorded_hours_apart_are_remarked_on(imported, tmp_path):
    write_job(tmp_path, ranks=[0])
    job = imported(write_job(tmp_path, ranks=[1], later_s=7200))
    assert job.warned("may be of different runs")
    assert elapsed(job) == planted(0, 1)


BINARIES = ["FRAMEWORK/torch.op_range", "PROF_1_2_A/host/data/a.slice_0", "PROF_1_2_A/device_0/x"]


def test_the_profilers_other_files_are_passed_over_in_silence(imported, tmp_path):
    root = Rank(0).write(tmp_path / "renamed")
    outputs = ["operator_details.csv", "memory_record.csv", "analyse.done", "new_kind.json"]
    for name in [*BINARIES, "logs/profiler_1.log", *(f"{OUTPUT}/{name}" for name in outputs)]:
        write(root / name, "Name,Duration(us)\nx,1\n")
    for paths in [tmp_path], sorted((root / OUTPUT).iterdir()):
        job = imported(*paths)
        assert not job.warnings
        assert elapsed(job) == planted(0)


@pytest.mark.parametrize(
    ("folder", "names", "advice"),
    [("w_1_ascend_pt", BINARIES, "analyse("), (".", BINARIES[1:], "msprof --export=on")],
)
def test_binary_data_alone_gets_advice(imported, tmp_path, folder, names, advice):
    for name in names:
        write(tmp_path / folder / name, "\x01\x02")
    job = imported(tmp_path, status=1)
    assert len(job.warnings) == 1
    assert job.warned("binary data", advice)
