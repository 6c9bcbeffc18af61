load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "suite_test",
    deps = ["//cli/suite"],
)

cc_binary(
    name = "libspoil-openmpi.so",
    srcs = ["spoil.c"],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = ["@openmpi//:mpi"],
)
