# What the store's values mean: shared by ingest, which writes them, and the views.
cc_library(
    name = "data",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = ["-Wno-missing-field-initializers"],
    visibility = ["//:above_storage"],
    deps = [
        "//aggregator/analysis",
        "//common",
        "//proto",
        "//proto:messages",
        "//storage",
    ],
)
