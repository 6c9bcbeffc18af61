# The page is compiled in, so that it works wherever the aggregator runs.
genrule(
    name = "bundle",
    srcs = glob([
        "src/**",
        "static/*",
    ]) + [
        "notices.sh",
        "package-lock.json",
        "tsconfig.json",
    ],
    outs = ["assets.c"],
    cmd = "$(location bundle.sh) $(location package-lock.json) >$@",
    tools = ["bundle.sh"],
)

cc_library(
    name = "web",
    srcs = [
        "assets.h",
        "page.c",
        ":bundle",
    ],
    hdrs = ["page.h"],
    visibility = ["//aggregator/server:__pkg__"],
    deps = [
        "//common",
        "//common/http",
        "//third_party:z",
    ],
)
