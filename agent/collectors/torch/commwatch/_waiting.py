"""Importing this starts the PyTorch collector if and when the program imports torch.

Programs that never do also pay for this module, so it imports nothing that they might not have.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _start() -> None:
    try:
        __import__("commwatch.torch")
    except Exception as error:
        print(f"commwatch: warning: PyTorch is not watched: {error!r}", file=sys.stderr)


class _Finder:
    """Finds nothing itself. It lets the others find torch, and adds to the loader they give."""

    searching = False

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name != "torch" or self.searching:
            return None
        from importlib.util import find_spec

        self.searching = True
        try:
            spec = find_spec(name)
        finally:
            self.searching = False
        if spec and spec.origin and hasattr(spec.loader, "__dict__"):
            self.follow(spec.loader)
        return spec

    def follow(self, loader: "Any") -> None:
        execute = loader.exec_module

        def exec_module(module: "ModuleType") -> None:
            execute(module)
            if module.__name__ == "torch" and self in sys.meta_path and hasattr(module, "_C"):
                # Another thread may be going through the list.
                sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
                _start()

        loader.exec_module = exec_module


if "torch" in sys.modules:
    _start()
else:
    sys.meta_path.insert(0, _Finder())
