cc_library(
    name = "http",
    srcs = glob(["*.c"]) + ["request_state.h"],
    hdrs = [
        "request.h",
        "server.h",
    ],
    visibility = [
        "//:above_agent",
        "//aggregator:__subpackages__",
    ],
    deps = [
        "//common",
        "//common/access:right",
        "//common/rpc",
        "//third_party:microhttpd",
    ],
)
