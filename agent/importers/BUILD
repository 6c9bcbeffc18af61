cc_library(
    name = "importers",
    srcs = glob(
        [
            "**/*.c",
            "**/*.h",
        ],
        exclude = [
            "events_writer.h",
            "follow.h",
            "importer.h",
            "nccl/log.h",
            "rapidsmpf/owner.h",
            "rapidsmpf/statistics.h",
        ],
    ),
    hdrs = [
        "events_writer.h",
        "follow.h",
        "importer.h",
        "nccl/log.h",
        "rapidsmpf/owner.h",
        "rapidsmpf/statistics.h",
    ],
    visibility = ["//:above_agent"],
    deps = [
        "//agent/collectors:rank_variables",
        "//common",
        "//proto",
        "//third_party:csv",
        "//third_party:isal",
        "//third_party:sqlite3",
        "//third_party:xxhash",
        "//third_party:yajl",
        "//third_party:z",
    ],
)
