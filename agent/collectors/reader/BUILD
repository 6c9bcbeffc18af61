cc_library(
    name = "reader",
    srcs = glob(["*.c"]),
    hdrs = ["ring_reader.h"],
    visibility = ["//:above_agent"],
    deps = [
        "//common",
        "//proto",
    ],
)
