# docs/runbook.md is compiled in, so that an alert's link works wherever a daemon runs.
genrule(
    name = "runbook_text",
    srcs = ["//:docs/runbook.md"],
    outs = ["runbook_text.c"],
    cmd = "{ echo 'const unsigned char cw_runbook_text[] = {'; " +
          "od -An -v -tu1 $< | sed 's/[0-9]\\+/&,/g'; echo '0};'; } >$@",
)

cc_library(
    name = "http",
    srcs = glob(["*.c"]) + [
        "door.h",
        "request_state.h",
        ":runbook_text",
    ],
    hdrs = [
        "metrics.h",
        "request.h",
        "runbook.h",
        "server.h",
    ],
    visibility = [
        "//:above_agent",
        "//aggregator:__subpackages__",
    ],
    deps = [
        "//common",
        "//common/access",
        "//common/rpc",
        "//third_party:microhttpd",
    ],
)
