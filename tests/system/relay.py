"""A relay on loopback between agents and an aggregator's Unix socket, which fails on request."""

import contextlib
import select
import socket
import threading

SMALLEST_BATCH = 600  # Pings, statuses and window updates are smaller.


class Relay:
    def __init__(self, path):
        self.path = str(path)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.passed_batch = threading.Event()
        self.swallows_answers = False
        self.cuts = 0
        self.thread = threading.Thread(target=self.accept, daemon=True)
        self.thread.start()

    def accept(self):
        with contextlib.suppress(OSError):
            while agent := self.listener.accept()[0]:
                threading.Thread(target=self.carry, args=[agent], daemon=True).start()

    def carry(self, agent):
        cuts = self.cuts
        with agent, socket.socket(socket.AF_UNIX) as aggregator, contextlib.suppress(OSError):
            aggregator.connect(self.path)
            while True:
                for end in select.select([agent, aggregator], [], [], 0.02)[0]:
                    data = end.recv(1 << 16)
                    is_swallowed = end is aggregator and self.swallows_answers
                    if self.cuts != cuts and end is agent:
                        aggregator.sendall(data[: len(data) // 2])
                    if not data or self.cuts != cuts:
                        return
                    if not is_swallowed:
                        (aggregator if end is agent else agent).sendall(data)
                    if end is agent and len(data) >= SMALLEST_BATCH:
                        self.passed_batch.set()
                if self.cuts != cuts:
                    return

    def wait_for_batch(self, limit_s):
        self.passed_batch.clear()
        return self.passed_batch.wait(limit_s)

    def cut(self):
        """Ends every connection, in the middle of whatever it carries."""
        self.cuts += 1
        self.swallows_answers = False

    def close(self):
        self.cut()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.thread.join()
