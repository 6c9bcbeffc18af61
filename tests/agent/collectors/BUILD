MPIS = [
    "mpich",
    "openmpi",
]

[cc_binary(
    name = "train-" + mpi,
    srcs = ["train.c"],
    deps = ["@%s//:mpi" % mpi],
) for mpi in MPIS]

filegroup(
    name = "programs",
    testonly = True,
    srcs = ["train-" + mpi for mpi in MPIS],
    visibility = ["//visibility:public"],
)
