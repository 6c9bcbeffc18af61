package(default_visibility = ["//:above_proto"])

PROTOS = [
    "admin",
    "bench",
    "ingest",
    "query",
    "shards",
]

exports_files([name + ".proto" for name in PROTOS])

[genrule(
    name = name + "_generated",
    srcs = [name + ".proto"],
    outs = [
        name + ".pb-c.c",
        name + ".pb-c.h",
    ],
    cmd = "protoc-c -I. --c_out=$(GENDIR) $<",
) for name in PROTOS]

cc_library(
    name = "messages",
    srcs = [name + ".pb-c.c" for name in PROTOS],
    hdrs = [name + ".pb-c.h" for name in PROTOS],
    deps = ["//third_party:protobuf-c"],
)

cc_library(
    name = "proto",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    # Schemas leave out the members that are zero, and the codec gains much from vectors.
    copts = [
        "-Wno-missing-field-initializers",
        "-ftree-vectorize",
    ],
    deps = [
        ":messages",
        "//common",
        "//third_party:protobuf-c",
        "//third_party:xxhash",
        "//third_party:zstd",
    ],
)
