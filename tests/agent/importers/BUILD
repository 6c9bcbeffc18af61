load("//tests:unit.bzl", "unit_test")

cc_library(
    name = "imported",
    testonly = True,
    srcs = ["imported.c"],
    hdrs = ["imported.h"],
    deps = [
        "//agent/importers",
        "//tests:support",
    ],
)

[unit_test(
    name = name + "_test",
    deps = [
        ":imported",
        "//third_party:z",
    ],
) for name in [
    "events_reader",
    "events_writer",
    "importer",
    "json_stream",
    "kineto_fuzz",
    "pickle",
    "rapidsmpf",
    "recorder_fuzz",
    "sorter",
    "turns",
    "vocabulary",
]]
