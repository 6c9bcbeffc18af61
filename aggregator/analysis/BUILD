# Pure: no I/O, no clock, no threads.
cc_library(
    name = "analysis",
    srcs = glob(["**/*.c"]),
    hdrs = glob(["**/*.h"]),
    copts = ["-Wno-missing-field-initializers"],
    visibility = ["//:above_analysis"],
    deps = [
        "//common",
        "//proto",
        "//third_party:xxhash",
    ],
)
