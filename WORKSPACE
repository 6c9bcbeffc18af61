workspace(name = "commwatch")

# Bazel would download these for its built-in rules. The stand-ins keep the build offline.
local_repository(name = "rules_cc", path = "third_party/stubs/rules_cc")
local_repository(name = "rules_java", path = "third_party/stubs/rules_java")
local_repository(name = "remote_coverage_tools", path = "third_party/stubs/coverage")
local_repository(name = "bazel_skylib", path = "third_party/stubs/skylib")
local_repository(name = "rules_python", path = "third_party/stubs/rules_python")

load("//third_party:mpi.bzl", "mpi_repository")

mpi_repository(name = "openmpi", compiler = "mpicc.openmpi", marker = "OMPI_MAJOR_VERSION")
mpi_repository(name = "mpich", compiler = "mpicc.mpich", marker = "MPICH_VERSION")
