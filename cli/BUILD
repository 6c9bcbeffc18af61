package(default_visibility = ["//:above_all"])

# The parts that touch no store and start no process.
FRONT = [
    "arguments",
    "command",
    "help",
    "progress",
]

cc_library(
    name = "front",
    srcs = [name + ".c" for name in FRONT] + ["completion.c"],
    hdrs = [name + ".h" for name in FRONT],
    deps = [
        "//aggregator/analysis",
        "//aggregator/views",
        "//cli/render",
        "//common",
        "//proto",
    ],
)

# Likewise, of the commands that go on until they are stopped.
LIVE = [
    "live/changes",
    "live/events",
    "live/screen",
    "live/top_frame",
]

cc_library(
    name = "live",
    srcs = [name + ".c" for name in LIVE],
    hdrs = [name + ".h" for name in LIVE],
    deps = [
        "//cli/render",
        "//common",
        "//proto",
    ],
)

# The fixed part of a plan's script, as the items of a C array.
genrule(
    name = "script",
    srcs = ["bench/script.sh"],
    outs = ["bench/script.inc"],
    cmd = "tail -n +4 $< | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' >$@",
)

cc_library(
    name = "script_text",
    hdrs = ["bench/script.inc"],
)

cc_binary(
    name = "commwatch",
    srcs = glob(
        [
            "*.c",
            "*.h",
            "bench/*.c",
            "bench/*.h",
            "doctor/*",
            "live/*",
        ],
        exclude = [name + ".*" for name in FRONT + LIVE] + ["completion.c"],
    ),
    deps = [
        ":front",
        ":live",
        ":script_text",
        "//agent",
        "//agent:uplink",
        "//agent/collectors:rank_variables",
        "//agent/collectors/join:other_profiler",
        "//agent/collectors/reader",
        "//agent/importers",
        "//aggregator:engine",
        "//aggregator/server",
        "//aggregator/server:client",
        "//aggregator/views",
        "//cli/bench/logs",
        "//cli/render",
        "//cli/suite",
        "//common",
        "//common/http",
        "//common/rpc",
        "//proto",
        "//third_party:z",
    ],
)
