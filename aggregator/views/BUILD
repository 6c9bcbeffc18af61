cc_library(
    name = "views",
    srcs = glob(["**/*.c"]),
    hdrs = glob(["**/*.h"]),
    copts = ["-Wno-missing-field-initializers"],
    visibility = ["//:above_storage"],
    deps = [
        "//aggregator/analysis",
        "//aggregator/data",
        "//common",
        "//proto",
        "//storage",
    ],
)
