cc_library(
    name = "http",
    srcs = glob(["*.c"]) + [
        "door.h",
        "request_state.h",
    ],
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
        "//common/access",
        "//common/rpc",
        "//third_party:microhttpd",
    ],
)
