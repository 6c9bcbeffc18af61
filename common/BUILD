cc_library(
    name = "common",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-pthread",
        "-lm",
    ],
    visibility = ["//:above_common"],
)
