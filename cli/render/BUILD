cc_library(
    name = "render",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:above_all"],
    deps = [
        "//aggregator/analysis",
        "//aggregator/views",
        "//common",
        "//proto",
    ],
)
