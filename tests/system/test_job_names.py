"""What `commwatch run` calls a job that has no --job. docs/slurm.md has the rules."""

import pytest
from harness import commwatch

UUID = "5f0c1e9a-77b2-4d1c-9a30-0c6f2b8e4d11"
SLURM = {"SLURM_JOB_NAME": "llama", "SLURM_JOB_ID": 4711}


@pytest.mark.parametrize(
    "env, words, name",
    [
        ({}, [], "train.py"),
        (SLURM, ["--rdzv-id", "4711"], "llama-4711"),
        (SLURM | {"SLURM_ARRAY_JOB_ID": 4700, "SLURM_ARRAY_TASK_ID": 0}, [], "llama-4700_0"),
        (SLURM | {"COMMWATCH_JOB": "mine"}, [], "mine"),
        ({"TORCHELASTIC_RUN_ID": "sweep"}, [], "sweep"),
        ({"TORCHELASTIC_RUN_ID": "none"}, [], "train.py"),
        ({"TORCHELASTIC_RUN_ID": UUID}, [], "train.py"),
        ({}, ["--rdzv-id", "sweep"], "sweep"),
        ({}, ["--rdzv_id=sweep"], "sweep"),
        ({}, ["--rdzv-identity=x"], "train.py"),
    ],
)
def test_the_name_comes_from_the_launcher_and_else_from_the_script(tmp_path, env, words, name):
    launcher = ["sh", "-c", 'echo "$COMMWATCH_JOB"', "torchrun", *words, "train.py"]
    assert commwatch("run", "--rings", tmp_path, "--", *launcher, env=env).stdout == name + "\n"
