load("//agent/collectors:library.bzl", "collector_library")

cc_binary(
    name = "libdl.so.2",
    srcs = ["libdl_stub.c"],
    linkopts = ["-Wl,-soname,libdl.so.2"],
    linkshared = True,
    visibility = ["//agent/collectors:__subpackages__"],
)

[collector_library(
    name = "libcommwatch-%s.so" % mpi,
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["libdl_stub.c"],
    ),
    linker_inputs = [":libdl.so.2"],
    deps = [
        "//agent/collectors:api",
        "@%s//:headers" % mpi,
    ],
) for mpi in [
    "mpich",
    "openmpi",
]]
