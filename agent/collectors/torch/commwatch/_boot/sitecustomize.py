"""Every Python under `commwatch run` starts with this, so it must parse in all of them."""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]

if sys.hexversion >= 0x03090000:
    sys.path.append(os.path.dirname(os.path.dirname(_folder)))
    try:
        __import__("commwatch._waiting")
    except Exception as error:
        sys.stderr.write("commwatch: warning: PyTorch is not watched: " + repr(error) + "\n")

# The module that this one hides takes its place.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
