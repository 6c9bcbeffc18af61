"""Plays a log of real profiler events to the plugin: `nccl_replay.py EVENTS VERSION PACE`.

The log has a line for each event, written at its stop, and one for each state. With the PACE
"recorded" they come at their own times, and with "none" at once and in the order of the lines.
"""

import json
import sys
from pathlib import Path

from nccl_host import Host, tasks


def collective(event):
    details = event["details"]
    return tuple(details[key] for key in ("func", "seq", "count", "root", "channels"))


def read_actions(path):
    """Triples of a time in ns, what happens, and its line."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    stops = {line["eventAddr"]: line for line in lines if line.get("name") == "KernelChStop"}
    actions = []
    for line in lines:
        kind = line.get("func") or line.get("type", "").removeprefix("ncclProfile")
        if kind in ("ProfilerInit", "ProfilerFinalize", "Group", "Coll", "KernelCh"):
            actions.append((line["start"]["ts"], kind, line))
        if kind == "KernelCh":
            stop = stops[line["eventAddr"]]
            actions.append((stop["ts"], "KernelChStop", stop))
    return [(round(time_us * 1000), kind, line) for time_us, kind, line in actions]


def main():
    actions = read_actions(Path(sys.argv[1]))
    host, is_paced = Host(int(sys.argv[2])), sys.argv[3] == "recorded"
    collectives = [line for _, kind, line in actions if kind == "Coll"]
    shift_ns = host.virtual_time_now() - max(time_ns for time_ns, _, _ in actions)
    contexts, handles = {}, {}
    for time_ns, kind, line in sorted(actions, key=lambda a: a[0]) if is_paced else actions:
        if is_paced:
            host.virtual_time_set(time_ns + shift_ns)
        context = contexts.get(line.get("rank"))
        if kind == "ProfilerInit":
            size = line["details"]["nranks"]
            contexts[line["rank"]] = host.init(line["commId"], size, line["rank"], None)
        elif kind == "Group":
            inside = [c for c in collectives if c["details"]["parentGroup"] == line["eventAddr"]]
            group = tasks(*map(collective, inside))
            host.call(context, group, len(group))
            host.launch(context, group, len(group))
            handles |= {c["eventAddr"]: t.handle for c, t in zip(inside, group, strict=True)}
        elif kind == "KernelCh":
            parent, details = handles[line["parentObj"]], line["details"]
            handle = host.start_channel(context, parent, details["channel"], details["pTimer"])
            handles[line["eventAddr"]] = handle
        elif kind == "KernelChStop":
            host.stop_channel(handles[line["eventAddr"]], line["pTimer"])
        elif kind == "ProfilerFinalize":
            host.finalize(context)


if __name__ == "__main__":
    main()
