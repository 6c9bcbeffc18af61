# Who may use what. docs/architecture.md draws the same arrows.

package_group(
    name = "above_common",
    includes = [":above_proto"],
    packages = [
        "//common/...",
        "//proto/...",
    ],
)

# Everything but agent/collectors, whose code lives in the job and may use libc alone.
package_group(
    name = "above_proto",
    includes = [
        ":above_agent",
        ":above_analysis",
    ],
    packages = [
        "//agent/collectors/reader",
        "//storage/...",
    ],
)

package_group(
    name = "above_agent",
    includes = [":above_all"],
    packages = [
        "//agent",
        "//agent/importers/...",
        "//agent/watch",
    ],
)

package_group(
    name = "above_analysis",
    includes = [":above_all"],
    packages = ["//aggregator/..."],
)

package_group(
    name = "above_storage",
    includes = [":above_all"],
    packages = [
        "//aggregator",
        "//aggregator/data",
        "//aggregator/ingest",
        "//aggregator/metrics",
        "//aggregator/server",
        "//aggregator/shards",
        "//aggregator/views",
    ],
)

package_group(
    name = "above_all",
    packages = [
        "//cli/...",
        "//tests/...",
    ],
)

exports_files(["docs/runbook.md"])
