cc_library(
    name = "access",
    srcs = glob(["*.c"]) + ["gate_state.h"],
    hdrs = glob(
        ["*.h"],
        exclude = ["gate_state.h"],
    ),
    visibility = ["//:above_common"],
    deps = [
        "//common",
        "//third_party:gnutls",
    ],
)
