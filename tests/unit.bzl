"""The one way to declare a C test."""

def unit_test(name, deps, srcs = [], size = "small", **kwargs):
    """A cmocka program built from `name`.c."""
    native.cc_test(
        name = name,
        size = size,
        srcs = [name + ".c"] + srcs,
        deps = deps + ["//tests:support"],
        **kwargs
    )
