/* Runs the main function of a library that is opened privately, as Python opens mpi4py. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;
    if (run)
        return run(argc - 1, argv + 1);
    fprintf(stderr, "usage: load_later LIBRARY [ARGUMENT]...\n%s\n", argc > 1 ? dlerror() : "");
    return 2;
}
