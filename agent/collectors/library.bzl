"""The one way to link a library that is loaded into a job."""

def collector_library(name, linker_inputs = [], exports = "//agent/collectors:exports.lds", **kwargs):
    """A shared library that exports only our own symbols and needs only the C library."""
    native.cc_binary(
        name = name,
        linkshared = True,
        additional_linker_inputs = [exports] + linker_inputs,
        linkopts = [
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,-soname," + name,
            "-Wl,--as-needed",
            # Other libraries of ours may be using its state, and fork calls its handlers.
            "-Wl,-z,nodelete",
        ] + ["$(location %s)" % input for input in linker_inputs],
        visibility = ["//visibility:public"],
        **kwargs
    )
