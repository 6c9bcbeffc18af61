"""The image's files, with nothing else around them."""

import os
import subprocess

import pytest
from harness import BIN, LIB, ROOT

pytestmark = pytest.mark.heavy

SCRIPT = """
commwatch-agent --version && commwatch-aggregator --version
echo '{"type":"op","rank":0,"group":"g","seq":0,"op":"barrier","start_ns":1,"end_ns":2}' >/tmp/ops
commwatch import /tmp/ops --job inside --data /tmp/store
commwatch jobs --data /tmp/store --format csv
mkdir /var/lib/commwatch/store
commwatch run --job idle --rings /tmp -- /usr/bin/true
mkdir /tmp/lib /tmp/pod
echo 'commwatch/job="named"' >/tmp/pod/labels
POD_NAMESPACE=team commwatch-copy-collectors /usr/lib/commwatch /tmp
"""


def test_the_programs_and_the_init_container_run_on_the_image_alone(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("chroot needs root")
    for folder in BIN, LIB:
        (tmp_path / folder.name).symlink_to(folder)
    subprocess.run([ROOT / "deploy/image/assemble.sh", tmp_path], check=True)
    root = tmp_path / "image"
    # A runtime provides these.
    mounts = f"mkdir {root}/dev {root}/proc; mount -R /dev {root}/dev; mount -R /proc {root}/proc"
    enter = f'{mounts}; exec chroot --userspec=7460:7460 {root} sh -ec "$0"'
    said = subprocess.check_output(["unshare", "--mount", "sh", "-ec", enter, SCRIPT], text=True)
    assert "\ninside," in said and "watched as job team/named" in said
    copied = {path.name for path in (root / "tmp/lib").iterdir()}
    assert copied == {path.name for path in LIB.iterdir()} | {"pod.env", "ld.so.preload"}
