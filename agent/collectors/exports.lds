/* Without version names: a program linked against a real MPI must bind to our MPI_ functions. */
{
    global:
        commwatch_*;
        MPI_*;
        ncclProfiler_v*;
    local:
        *;
};
