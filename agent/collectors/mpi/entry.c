/* The exported MPI_ functions.
 *
 * Both collectors may be preloaded at once, so a call may belong to the other MPI, whose handles
 * are pointers where ours are ints or the reverse. Every argument of these functions is an integer
 * or a pointer, and 64-bit Linux gives each of those a whole register or stack slot. So they are
 * taken as machine words here and passed on with no bit lost. */
#include <stdint.h>

#include "agent/collectors/mpi/calls.h"

typedef uintptr_t word;
_Static_assert(sizeof(word) == 8, "arguments are passed on as 64-bit words");

#define LIST_1(type) type a1
#define LIST_2(type) LIST_1(type), type a2
#define LIST_3(type) LIST_2(type), type a3
#define LIST_4(type) LIST_3(type), type a4
#define LIST_5(type) LIST_4(type), type a5
#define LIST_6(type) LIST_5(type), type a6
#define LIST_7(type) LIST_6(type), type a7
#define LIST_8(type) LIST_7(type), type a8
#define LIST_9(type) LIST_8(type), type a9
#define LIST_10(type) LIST_9(type), type a10
#define LIST_12(type) LIST_10(type), type a11, type a12

static inline cw_function route(cw_mpi_call call)
{
    cw_function known = atomic_load_explicit(&cw_mpi_routes[call], memory_order_acquire);
    return __builtin_expect(!known, 0) ? cw_mpi_find_route(call) : known;
}

#define ENTRY(name, count)                                                                         \
    int MPI_##name(LIST_##count(word));                                                            \
    int MPI_##name(LIST_##count(word))                                                             \
    {                                                                                              \
        return ((int (*)(LIST_##count(word)))route(CW_MPI_##name))(LIST_##count());                \
    }

CW_MPI_CALLS(ENTRY)
