"""Disks and networks of a test's own. They lie in namespaces that end with the test's process."""

import errno
import fcntl
import os
import struct
import subprocess
from pathlib import Path

import pytest

EXT4_IOC_SHUTDOWN, WITHOUT_FLUSHING_THE_JOURNAL = 0x8004587D, 2


class Namespace:
    """Of the kind "mount" or "net". `enter` goes before a command that is to run in it."""

    def __init__(self, kind):
        if os.geteuid() != 0:
            pytest.skip(f"making a {kind} namespace needs root")
        self.holder = subprocess.Popen(
            ["unshare", f"--{kind}", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.enter = ["nsenter", f"--{kind}", "--target", str(self.holder.pid)]
        if not self.holder.stdout.readline():
            self.close()
            pytest.skip(f"this machine forbids making a {kind} namespace")

    def run(self, *command, check=True):
        return subprocess.run([*self.enter, *map(str, command)], check=check).returncode == 0

    def close(self):
        self.holder.communicate()


class Disk(Namespace):
    """A file system at `path`: ext4 on a loop device, or with `in_memory` a tmpfs."""

    def __init__(self, folder, megabytes, in_memory=False):
        super().__init__("mount")
        self.mount_point, image = folder / "disk", folder / "disk.img"
        self.mount_point.mkdir()
        self.path = Path(f"/proc/{self.holder.pid}/root{self.mount_point}")
        if in_memory:
            self.source = ["-t", "tmpfs", "-o", f"size={megabytes}M", "tmpfs"]
        else:
            make = ["mkfs.ext4", "-q", "-m0", "-b4096", image, f"{megabytes}M"]
            subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
            self.source = ["-o", "loop,commit=600", image]
        if not self.run("mount", *self.source, self.mount_point, check=False):
            self.close()
            pytest.skip("this machine forbids mounting a file system")

    def free(self):
        status = os.statvfs(self.path)
        return status.f_bavail * status.f_frsize

    def fill(self, leaving=0):
        with (self.path / "filler").open("ab", buffering=0) as filler:
            try:
                while self.free() > leaving:
                    filler.write(bytes(min(self.free() - leaving, 1 << 20)))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def make_room(self):
        (self.path / "filler").unlink()

    def sync(self):
        self.run("sync", "--file-system", self.mount_point)

    def cut_power(self):
        """From now on nothing reaches the device, be it data or the journal."""
        folder = os.open(self.path, os.O_RDONLY)
        fcntl.ioctl(folder, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING_THE_JOURNAL))
        os.close(folder)

    def boot(self):
        """Whoever used the disk must have ended."""
        self.run("umount", self.mount_point)
        self.run("mount", *self.source, self.mount_point)


class Network:
    """Hosts on one switch. A host that is cut off keeps its carrier, and its packets vanish."""

    def __init__(self, host_count):
        self.switch = Namespace("net")
        self.hosts = [Namespace("net") for _ in range(host_count)]
        self.switch.run("ip", "link", "add", "switch", "up", "type", "bridge")
        for number, host in enumerate(self.hosts):
            pair = ["type", "veth", "peer", "name", "eth0", "netns", host.holder.pid]
            self.switch.run("ip", "link", "add", f"port{number}", "up", *pair)
            host.run("ip", "address", "add", f"{self.address(number)}/24", "dev", "eth0")
            host.run("ip", "link", "set", "eth0", "up")
            self.heal(number)

    def address(self, number):
        return f"192.0.2.{number + 1}"

    def cut_off(self, number):
        self.switch.run("ip", "link", "set", f"port{number}", "nomaster")

    def heal(self, number):
        self.switch.run("ip", "link", "set", f"port{number}", "master", "switch")

    def close(self):
        for namespace in [*self.hosts, self.switch]:
            namespace.close()
