"""Logs of nccl-tests from a textbook machine, whose true times are known at any scale."""

import math

import bench_logs
from bench_logs import GIB, KIB, MIB, table, text

SIZES = [4 * KIB << 2 * power for power in range(6)] + [32 * MIB, 256 * MIB, GIB, 32 * GIB]


def truth(collective, size, nodes, per_node=4, mask=0, link_gb_s=25):
    """Seconds, at 6 us a launch and 9 us a hop. Two groups share their node's link."""
    groups = mask + 1
    local = per_node // groups
    ranks, wire = nodes * local, size * groups / (link_gb_s * 1e9)
    if nodes == 1:
        return 6e-6 + size / 200e9
    if collective == "all_reduce":
        return 6e-6 + 9e-6 * math.log2(nodes) + 2 * wire * (ranks - 1) / ranks
    if collective == "alltoall":
        return 6e-6 + (ranks - local) * (9e-6 + local * wire / ranks)
    return 6e-6 + (ranks - 1) * (9e-6 + wire / ranks)


def run(collective, nodes, per_node=4, mask=0, dtypes=("float",), sizes=SIZES, **how):
    """A run for each type. `how` may have slowdown, hosts (the prefix of their names), seconds (a
    function in place of `truth`), footer, and facts for annotation lines."""
    facts = {"begin": "planted", "aggregation": "max", "mask": hex(mask)} | how.get("facts", {})
    shape = {"ranks": nodes * per_node, "per_node": per_node, "host": how.get("hosts", "n")}

    def time(size):
        seconds = how.get("seconds", truth)(collective, size, nodes, per_node, mask)
        return 1e6 * seconds * how.get("slowdown", 1)

    lines = []
    for dtype in dtypes:
        lines += [f"# commwatch {name}: {value}" for name, value in facts.items() if value]
        lines += table(collective, sizes, dtype, time=time, mask=mask, warmups=100, **shape)
        lines.append("# commwatch exit-status: 0")
    return text(lines).replace(": 0 OK", f": {how.get('footer', '0 OK')}")


def whole_matrix(scales, **how):
    """Runs that meet every cell at each scale."""
    sizes = [4 * KIB << power for power in range(24)]
    return [
        run(
            collective,
            nodes,
            mask=mask,
            sizes=sizes,
            **how,
            dtypes=("half", "bfloat16", "float") if "reduce" in collective else ("half", "float"),
        )
        for nodes in scales
        for collective in ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
        for mask in (0, 1)
    ]


class System(bench_logs.System):
    """Imports runs as one log."""

    def __init__(self, client, folder, name, runs):
        super().__init__(client, name, folder)
        self.add("".join(runs))

    def run(self, command, *args, **options):
        return self.client.run("bench", command, self.name, *args, **options)

    def __call__(self, command, *args):
        return self.view(command, *args)
