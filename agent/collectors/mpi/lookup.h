/* Finding MPI's symbols at run time. The collector is not linked against MPI, so that it loads into
 * any process. Each function returns NULL if there is no such symbol. */
#pragma once

/* The definition that the program would have used without this library: another tool's, or MPI's
 * own, even in a library that was loaded privately, as Python loads its modules. */
void *cw_lookup_next(const char *name);

/* A symbol of the library that `address` lies in. A variable that the program has its own copy of
 * is found there, since that is the one which the library uses. */
void *cw_lookup_beside(const void *address, const char *name);
