cc_library(
    name = "storage",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:above_storage"],
    deps = [
        "//common",
        "//third_party:rocksdb",
        "//third_party:zstd",
    ],
)
