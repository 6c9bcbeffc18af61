/* Operations that outlive their call, found by their request or message handle. The table is fixed
 * and takes no lock.
 *
 * MPI may give a handle to another thread the moment that it completes, before the thread that
 * waited has returned. So an entry is *claimed* before any call that can complete it. A claimed
 * entry belongs to one thread and cannot be found, and its handle may be added afresh. */
#pragma once

#include "agent/collectors/mpi/operation.h"

typedef uint64_t cw_request_key;

typedef struct cw_request {
    cw_operation operation;
    cw_request_key key;
    bool active;
    bool persistent;
    int64_t peer;  /* A persistent request's, as it was given. */
    cw_comm *comm; /* Held by a persistent request, which may be started after it is freed. */

    /* For the thread that has claimed it. */
    struct cw_request *next;
    int index;
    bool was_complete;
} cw_request;

/* The low bits keep keys apart from each other and from the table's own marks. */
static inline cw_request_key cw_key_of_request(MPI_Request handle)
{
    return (uint64_t)(uintptr_t)handle << 2 | 2;
}

static inline cw_request_key cw_key_of_message(MPI_Message handle)
{
    return (uint64_t)(uintptr_t)handle << 2 | 3;
}

/* Takes over what `request` holds. With no room, its operation counts as dropped. */
void cw_request_add(const cw_request *request, cw_moment now);

/* NULL if there is none. One of the next three must follow. */
cw_request *cw_request_claim(cw_request_key key);
void cw_request_put_back(cw_request *request);
void cw_request_remove(cw_request *request);

/* Removes one whose completion will never be seen, and records what is known of it. */
void cw_request_forget(cw_request *request, cw_moment now);
void cw_request_forget_all(cw_moment now);

/* Notes a call of MPI_Cancel. It claims nothing, since another thread may be about to wait for the
 * same request. The note is cleared when the entry is added or started. */
void cw_request_note_cancel(cw_request_key key);
void cw_request_clear_cancel(const cw_request *request);
bool cw_request_is_cancelling(const cw_request *request);

/* Claims those of `handles` that are known, as a list in their order. */
cw_request *cw_request_claim_each(int count, const MPI_Request *handles);

/* Leaves the call that began `operation` and gave `handle`. Returns `result`. */
int cw_request_posted(cw_operation *operation, int result, const MPI_Request *handle);
