"""For the tests of `bench plan`, `run` and `compare`."""

import json
import re

CASES = {
    "all_reduce": ("half", "bfloat16", "float"),
    "reduce_scatter": ("half", "bfloat16", "float"),
    "all_gather": ("half", "float"),
    "alltoall": ("half", "float"),
}


def bench(client, command, *args, **options):
    return client.run("bench", command, *args, **options)


def rows(client, command, *args, **options):
    return json.loads(bench(client, command, "--format", "json", *args, **options).stdout)


def notes(log, key):
    """The values of a log's lines `# commwatch KEY: VALUE`."""
    return re.findall(rf"^# commwatch {key}: (.*)$", log, re.MULTILINE)
