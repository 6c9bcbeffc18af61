cc_library(
    name = "rpc",
    srcs = glob(["*.c"]) + [
        "core.h",
        "server_state.h",
    ],
    hdrs = [
        "address.h",
        "client.h",
        "server.h",
    ],
    visibility = [
        "//:above_agent",
        "//aggregator/server:__pkg__",
    ],
    deps = [
        "//common",
        "//third_party:grpc",
    ],
)
