cc_library(
    name = "right",
    hdrs = ["right.h"],
    visibility = ["//:above_common"],
)
