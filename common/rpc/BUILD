cc_library(
    name = "rpc",
    srcs = glob(["*.c"]) + [
        "core.h",
        "security.h",
        "server_state.h",
    ],
    hdrs = [
        "address.h",
        "client.h",
        "server.h",
    ],
    visibility = [
        "//:above_agent",
        "//aggregator:__subpackages__",
        "//common/http:__pkg__",
    ],
    deps = [
        "//common",
        "//common/access",
        "//third_party:grpc",
    ],
)
