"""A program on a real pseudo-terminal, whose screen an emulator keeps."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import termios

import pyte
from harness import environment, wait_for

UP, DOWN, END, ENTER, ESCAPE = "\x1b[A", "\x1b[B", "\x1b[F", "\r", "\x1b"
CTRL_C, CTRL_Z = "\x03", "\x1a"


class Terminal:
    def __init__(self, *command, size=(24, 100), env=None):
        self.master, self.slave = pty.openpty()
        termios.tcsetwinsize(self.master, size)
        self.first_settings = self.settings()
        self.screen = pyte.Screen(size[1], size[0])
        self.stream = pyte.ByteStream(self.screen)
        self.written = b""
        self.popen = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            env=environment(**{"TERM": "xterm", "NO_COLOR": "", "COLUMNS": ""} | (env or {})),
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
        )

    def settings(self):
        return termios.tcgetattr(self.slave)

    def lines(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 1 << 16)
            self.written += data
            self.stream.feed(data)
        return [line.rstrip() for line in self.screen.display]

    def text(self):
        return "\n".join(self.lines())

    def wait_for(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.text(), re.MULTILINE), pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}, on:\n{self.text()}") from None

    def type(self, keys):
        os.write(self.master, keys.encode())

    def resize(self, rows, columns):
        self.lines()
        self.screen.resize(rows, columns)
        termios.tcsetwinsize(self.master, (rows, columns))

    def is_taken(self):
        """Whether the alternate screen is shown."""
        self.lines()
        return self.written.count(b"\x1b[?1049h") > self.written.count(b"\x1b[?1049l")

    def status(self):
        wait_for(lambda: self.lines() and self.popen.poll() is not None, "its end")
        return self.popen.returncode

    def is_as_found(self):
        shown = not self.is_taken() and not self.screen.cursor.hidden
        return shown and self.settings() == self.first_settings

    def close(self):
        """Hangs up."""
        os.close(self.master)
        os.close(self.slave)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.popen.wait(timeout=30)
        self.popen.send_signal(signal.SIGKILL)
        return self.popen.wait()
