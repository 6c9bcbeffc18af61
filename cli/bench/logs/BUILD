# The readers of benchmark suites' output.
cc_library(
    name = "logs",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["draft.h", "reader.h"],
    ),
    hdrs = ["draft.h", "reader.h"],
    copts = ["-Wno-missing-field-initializers"],
    visibility = ["//:above_all"],
    deps = [
        "//agent/importers",
        "//aggregator/analysis",
        "//common",
        "//proto",
        "//third_party:xxhash",
    ],
)
