cc_library(
    name = "reader",
    srcs = glob(["*.c"]) + [
        "ending.h",
        "internal.h",
        "mapping.h",
    ],
    hdrs = [
        "glance.h",
        "ring_reader.h",
    ],
    visibility = ["//:above_agent"],
    deps = [
        "//agent/collectors:layout",
        "//common",
        "//proto",
    ],
)
