"""How the PyTorch collector gets into a process, or stays out. A stub stands for PyTorch."""

import subprocess
import sys

import pytest
from harness import LIB, environment

BOOT = LIB / "python/commwatch/_boot"
OURS = "print(sorted(name for name in sys.modules if name.startswith(('commwatch', 'ctypes'))))"


def python(code, folder, **env):
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", f"import sys\n{code}"],
        env=environment(PYTHONPATH=f"{BOOT}:{folder}", **env),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def stub(tmp_path):
    def write(version):
        (tmp_path / "torch").mkdir()
        (tmp_path / "torch/__init__.py").write_text(f"__version__ = {version!r}\n_C = None\n")
        return tmp_path

    return write


def test_other_programs_load_next_to_nothing(stub):
    done = python(f"import importlib.util as u\nassert u.find_spec('torch')\n{OURS}", stub("9.0"))
    assert (done.stdout, done.stderr) == ("['commwatch', 'commwatch._waiting']\n", "")


def test_the_users_own_sitecustomize_runs_and_keeps_its_name(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')\nvalue = 7\n")
    done = python("import sitecustomize\nprint(sitecustomize.value)", tmp_path)
    assert (done.stdout, done.stderr) == ("mine\n7\n", "")


def test_a_fault_in_the_users_sitecustomize_is_still_reported(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import not_there\n")
    assert "not_there" in python("", tmp_path).stderr


@pytest.mark.parametrize("version", ["2.3.1", "2.99.0a0+git1234", "3.0.0", "nightly"])
def test_an_unknown_version_gets_one_warning_for_the_whole_job(stub, version):
    code = """
import torch, commwatch.torch, subprocess
commwatch.torch.step()
subprocess.run([sys.executable, "-c", "import torch"], check=True)
"""
    folder = stub(version)
    (line,) = python(code, folder).stderr.splitlines()
    assert f"PyTorch {version} is not watched" in line and "COMMWATCH_TORCH=force" in line
    assert python(code, folder, RANK=1).stderr == ""


def test_a_pytorch_that_lacks_what_we_need_is_left_alone(stub):
    done = python("import torch", stub("3.0.0"), COMMWATCH_TORCH="force")
    (line,) = done.stderr.splitlines()
    assert "PyTorch is not watched" in line and "distributed" in line


@pytest.mark.parametrize("env", [{"COMMWATCH_TORCH": "off"}, {"COMMWATCH_DISABLE": "1"}])
def test_switched_off_it_says_and_loads_nothing(stub, env):
    done = python(f"import torch\n{OURS}", stub("3.0.0"), **env)
    assert done.stderr == "" and "ctypes" not in done.stdout
