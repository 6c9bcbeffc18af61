load(":library.bzl", "collector_library")

package(default_visibility = [
    "//agent/collectors:__subpackages__",
    "//tests:__subpackages__",
])

exports_files(["exports.lds"])

cc_library(
    name = "header",
    hdrs = ["commwatch.h"],
)

cc_library(
    name = "layout",
    hdrs = ["ring_layout.h"],
)

cc_library(
    name = "rank_variables",
    hdrs = [
        "job_name.h",
        "rank_variables.h",
    ],
    visibility = [
        "//agent/importers:__pkg__",
        "//cli:__pkg__",
    ],
)

cc_library(
    name = "text",
    srcs = ["text.c"],
    hdrs = ["text.h"],
)

cc_library(
    name = "api",
    srcs = glob(
        ["*.c"],
        exclude = ["text.c"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "commwatch.h",
            "job_name.h",
            "rank_variables.h",
            "ring_layout.h",
            "text.h",
        ],
    ),
    deps = [
        ":header",
        ":layout",
        ":rank_variables",
        ":text",
    ],
    alwayslink = True,
)

collector_library(
    name = "libcommwatch.so",
    deps = [":api"],
)
