genrule(
    name = "health_generated",
    srcs = ["health.proto"],
    outs = [
        "health.pb-c.c",
        "health.pb-c.h",
    ],
    cmd = "protoc-c -I. --c_out=$(GENDIR) $<",
)

cc_library(
    name = "rpc",
    srcs = glob(["*.c"]) + [
        "core.h",
        ":health_generated",
        "security.h",
        "server_state.h",
    ],
    hdrs = [
        "address.h",
        "client.h",
        "health_client.h",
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
        "//third_party:protobuf-c",
    ],
)
