/* The calls that complete requests.
 *
 * MPI does not say when a request finished. If a wait finds it unfinished and then returns, that is
 * its end. If it was finished already, or a test finds it so, the end is only an upper bound. */
#include "agent/collectors/mpi/requests.h"

enum {
    FEW_STATUSES = 64,
    MANY_STATUSES = 1 << 15,
    SPARE_ARRAYS = 8,
};

/* For calls that ignore more statuses than fit on the stack. */
typedef struct {
    atomic_bool taken;
    MPI_Status statuses[MANY_STATUSES];
} spare_array;

static spare_array spares[SPARE_ARRAYS];

typedef struct {
    const MPI_Request *handles;
    cw_request *first;    /* Claimed, in the order of their indexes. */
    MPI_Status *statuses; /* What to hand to MPI. */
    bool ignored;         /* That is MPI's value for none. */
    bool any_active;      /* Only then is a test before the wait of use, and the same as it. */
    bool any_persistent;
    spare_array *spare;
    cw_moment end;
    MPI_Status few[FEW_STATUSES];
} completion;

static bool needs_status(const cw_request *request)
{
    return request->active &&
           (request->operation.op.type == COMMWATCH_RECV || cw_request_is_cancelling(request));
}

static void provide_statuses(completion *call, int count)
{
    for (size_t i = 0; count > FEW_STATUSES && count <= MANY_STATUSES && i < SPARE_ARRAYS; i++) {
        if (!atomic_exchange(&spares[i].taken, true)) {
            call->spare = &spares[i];
            break;
        }
    }
    if (call->spare || count <= FEW_STATUSES) {
        call->statuses = call->spare ? call->spare->statuses : call->few;
        call->ignored = false;
    }
}

/* Both MPIs use one value to ignore a status and an array of them. */
static void begin(completion *call, int count, const MPI_Request *handles, int status_count,
                  MPI_Status *statuses)
{
    cw_activity_enter();
    call->handles = handles;
    call->first = cw_request_claim_each(count, handles);
    call->statuses = statuses;
    call->ignored = statuses == MPI_STATUSES_IGNORE;
    call->spare = NULL;
    call->any_active = call->any_persistent = false;
    bool needed = false;
    for (cw_request *request = call->first; request; request = request->next) {
        request->was_complete = true;
        call->any_active |= request->active;
        call->any_persistent |= request->persistent;
        needed |= needs_status(request);
    }
    if (needed && call->ignored)
        provide_statuses(call, status_count);
}

/* Before a wait that no test can stand in for. */
static void look_at_each(completion *call)
{
    if (!call->any_active || cw_mpi_asking_calls_handler())
        return;
    for (cw_request *request = call->first; request; request = request->next) {
        int complete = 1;
        MPI_Status status;
        if (request->active)
            cw_mpi.Request_get_status(call->handles[request->index], &complete, &status);
        request->was_complete = complete;
    }
}

/* Before a wait, when its test has found none complete. */
static void note_all_unfinished(completion *call)
{
    for (cw_request *request = call->first; request; request = request->next)
        request->was_complete = false;
}

static void complete(completion *call, cw_request *request, int status_index)
{
    if (!request->active)
        return;
    const MPI_Status *status = call->ignored ? NULL : &call->statuses[status_index];
    int cancelled = 0;
    /* A receive is always asked: another thread may have cancelled it during this call. */
    if (status && needs_status(request))
        cw_mpi.Test_cancelled(status, &cancelled);
    if (request->was_complete)
        request->operation.op.flags |= COMMWATCH_END_UNOBSERVED;
    if (cancelled)
        commwatch_op_cancel(&request->operation.op);
    else
        cw_operation_end(&request->operation, call->end, status);
    request->active = false;
}

/* Gives up the claims. After an error, a request has ended if its handle is gone. A persistent one
 * may have, and must not stay pending for ever. */
static int finish(completion *call, int result)
{
    for (cw_request *request = call->first, *next; request; request = next) {
        next = request->next;
        bool gone = call->handles[request->index] == cw_mpi.no_request;
        if (gone || (request->persistent && result != MPI_SUCCESS)) {
            commwatch_op_abandon(&request->operation.op);
            request->active = false;
        }
        if (gone || !(request->active || request->persistent))
            cw_request_remove(request);
        else
            cw_request_put_back(request);
    }
    if (call->spare)
        atomic_store(&call->spare->taken, false);
    return result;
}

static int end_all(completion *call, int result, const int *done)
{
    call->end = cw_activity_leave();
    if (result == MPI_SUCCESS && (!done || *done)) {
        for (cw_request *request = call->first; request; request = request->next)
            complete(call, request, request->index);
    }
    return finish(call, result);
}

/* `count` is NULL for one index. Either may be MPI_UNDEFINED, which is negative. */
static int end_some(completion *call, int result, const int *count, const int *indexes)
{
    call->end = cw_activity_leave();
    cw_request *request = NULL;
    for (int i = 0; result == MPI_SUCCESS && i < (count ? *count : 1); i++) {
        /* Indexes ascend in practice, so the search goes on from the last. */
        if (!request || request->index > indexes[i])
            request = call->first;
        while (request && request->index < indexes[i])
            request = request->next;
        if (request && request->index == indexes[i])
            complete(call, request, i);
    }
    return finish(call, result);
}

int cw_watch_Wait(MPI_Request *request, MPI_Status *status)
{
    completion call;
    begin(&call, 1, request, 1, status);
    int done = 0, result = MPI_SUCCESS;
    if (call.any_active)
        result = CW_NEXT(Test)(request, &done, call.statuses);
    if (result == MPI_SUCCESS && !done) {
        note_all_unfinished(&call);
        result = CW_NEXT(Wait)(request, call.statuses);
    }
    return end_all(&call, result, NULL);
}

/* The program cannot see a failure that is only in our statuses. This does what Open MPI would have
 * done without them. */
static int raise_hidden_failure(const completion *call, MPI_Request *handles)
{
    for (const cw_request *request = call->first; request; request = request->next) {
        int code = call->statuses[request->index].MPI_ERROR;
        if (request->persistent && request->active && code != MPI_SUCCESS) {
            cw_mpi.Comm_call_errhandler(request->comm->handle, code);
            CW_NEXT(Request_free)(&handles[request->index]);
            return MPI_ERR_IN_STATUS;
        }
    }
    return MPI_SUCCESS;
}

int cw_watch_Waitall(int count, MPI_Request requests[], MPI_Status statuses[])
{
    completion call;
    begin(&call, count, requests, count, statuses);
    look_at_each(&call);
    int result = CW_NEXT(Waitall)(count, requests, call.statuses);
    if (cw_mpi_hides_failures && result == MPI_SUCCESS && call.statuses != statuses)
        result = raise_hidden_failure(&call, requests);
    return end_all(&call, result, NULL);
}

int cw_watch_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    completion call;
    begin(&call, count, requests, 1, status);
    int done = 0, result = MPI_SUCCESS;
    if (cw_mpi_hides_failures && call.any_persistent) {
        look_at_each(&call);
    } else if (call.any_active) {
        result = CW_NEXT(Testany)(count, requests, index, &done, call.statuses);
        if (!done)
            note_all_unfinished(&call);
    }
    if (result == MPI_SUCCESS && !done)
        result = CW_NEXT(Waitany)(count, requests, index, call.statuses);
    return end_some(&call, result, NULL, index);
}

int cw_watch_Waitsome(int count, MPI_Request requests[], int *done, int indexes[],
                      MPI_Status statuses[])
{
    completion call;
    begin(&call, count, requests, count, statuses);
    int result = MPI_SUCCESS;
    if (call.any_active)
        result = CW_NEXT(Testsome)(count, requests, done, indexes, call.statuses);
    if (!call.any_active || (result == MPI_SUCCESS && *done == 0)) {
        note_all_unfinished(&call);
        result = CW_NEXT(Waitsome)(count, requests, done, indexes, call.statuses);
    }
    return end_some(&call, result, done, indexes);
}

int cw_watch_Test(MPI_Request *request, int *done, MPI_Status *status)
{
    completion call;
    begin(&call, 1, request, 1, status);
    return end_all(&call, CW_NEXT(Test)(request, done, call.statuses), done);
}

int cw_watch_Testall(int count, MPI_Request requests[], int *done, MPI_Status statuses[])
{
    completion call;
    begin(&call, count, requests, count, statuses);
    return end_all(&call, CW_NEXT(Testall)(count, requests, done, call.statuses), done);
}

int cw_watch_Testany(int count, MPI_Request requests[], int *index, int *done, MPI_Status *status)
{
    completion call;
    begin(&call, count, requests, 1, status);
    int result = CW_NEXT(Testany)(count, requests, index, done, call.statuses);
    return end_some(&call, result, done, index);
}

int cw_watch_Testsome(int count, MPI_Request requests[], int *done, int indexes[],
                      MPI_Status statuses[])
{
    completion call;
    begin(&call, count, requests, count, statuses);
    int result = CW_NEXT(Testsome)(count, requests, done, indexes, call.statuses);
    return end_some(&call, result, done, indexes);
}

int cw_watch_Request_get_status(MPI_Request request, int *done, MPI_Status *status)
{
    cw_activity_enter();
    return cw_activity_leave_with(CW_NEXT(Request_get_status)(request, done, status));
}

int cw_watch_Cancel(MPI_Request *handle)
{
    cw_activity_enter();
    if (handle)
        cw_request_note_cancel(cw_key_of_request(*handle));
    return cw_activity_leave_with(CW_NEXT(Cancel)(handle));
}

int cw_watch_Request_free(MPI_Request *handle)
{
    cw_activity_enter();
    cw_request *request = cw_request_claim_each(1, handle);
    int result = CW_NEXT(Request_free)(handle);
    cw_moment now = cw_activity_leave();
    if (request && result == MPI_SUCCESS)
        cw_request_forget(request, now);
    else if (request)
        cw_request_put_back(request);
    return result;
}
