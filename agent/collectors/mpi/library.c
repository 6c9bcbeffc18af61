#include "agent/collectors/mpi/library.h"

#include <ctype.h>
#include <string.h>

#include "agent/collectors/mpi/lookup.h"
#include "agent/collectors/text.h"

cw_mpi_library cw_mpi;

static void *find_in_mpi(const char *name)
{
    return cw_lookup_beside((void *)cw_mpi.Comm_rank, name);
}

#ifdef OPEN_MPI

/* mpi.h builds every predefined handle with this macro. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) ((type)find_in_mpi(#variable))

const char cw_mpi_flavour[] = "openmpi";
const bool cw_mpi_hides_failures = true;
static const char marker[] = "ompi_mpi_comm_world";

bool cw_mpi_is_finished(MPI_Request request)
{
    return request == cw_mpi.finished_request;
}

bool cw_mpi_asking_calls_handler(void)
{
    return false;
}

static void find_finished_request(void)
{
    cw_mpi.finished_request = find_in_mpi("ompi_request_empty");
}

#else

const char cw_mpi_flavour[] = "mpich";
const bool cw_mpi_hides_failures = false;
static const char marker[] = "MPIR_Dup_fn"; /* Part of the ABI that MPICH's derivatives share. */

/* The top two bits of a handle say where its object lives, and 1 is among the built-in ones. */
bool cw_mpi_is_finished(MPI_Request request)
{
    return (uint32_t)request >> 30 == 1;
}

static bool has_own_handler(MPI_Comm comm)
{
    MPI_Errhandler handler = MPI_ERRORS_RETURN;
    cw_mpi.Comm_get_errhandler(comm, &handler);
    if (handler == MPI_ERRORS_RETURN || handler == MPI_ERRORS_ARE_FATAL)
        return false;
    cw_mpi.Errhandler_free(&handler);
    return true;
}

/* MPICH raises the request's error on one of these two, as it does in MPI_Waitall. */
bool cw_mpi_asking_calls_handler(void)
{
    return has_own_handler(cw_mpi.world) || has_own_handler(cw_mpi.self);
}

static void find_finished_request(void)
{
}

#endif

static bool find_queries(void)
{
    bool found = true;
#define FIND(name) found = found && (cw_mpi.name = cw_lookup_next("PMPI_" #name));
    CW_MPI_QUERIES(FIND)
    return found;
}

static void find_datatypes(void)
{
    const struct {
        MPI_Datatype handle;
        const char *name;
        int64_t size;
    } common[CW_MPI_DATATYPES] = {
        {MPI_DOUBLE, "float64", 8},  {MPI_FLOAT, "float32", 4},
        {MPI_INT, "int32", 4},       {MPI_BYTE, "byte", 1},
        {MPI_CHAR, "char", 1},       {MPI_LONG, "int64", 8},
        {MPI_LONG_LONG, "int64", 8}, {MPI_INT64_T, "int64", 8},
        {MPI_INT32_T, "int32", 4},   {MPI_UNSIGNED, "uint32", 4},
        {MPI_UINT32_T, "uint32", 4}, {MPI_UINT64_T, "uint64", 8},
        {MPI_UINT8_T, "uint8", 1},   {MPI_UNSIGNED_LONG, "uint64", 8},
        {MPI_SHORT, "int16", 2},     {MPI_UNSIGNED_CHAR, "uint8", 1},
    };
    for (size_t i = 0; i < CW_MPI_DATATYPES; i++)
        cw_mpi.datatypes[i] =
            (cw_datatype){common[i].handle, commwatch_name_of(common[i].name), common[i].size};
}

/* MPI_Scan and MPI_Iscan are both of the type "scan". */
static void name_type(cw_mpi_call call)
{
    char type[32];
    const char *name = cw_mpi_call_name(call) + strlen("MPI_");
    cw_text_set(type, sizeof type, name + (*name == 'I'));
    type[0] = (char)tolower((unsigned char)type[0]);
    if (cw_text_ends(type, "scan") || cw_text_starts(type, "neighbor"))
        cw_mpi.type_names[call] = commwatch_name_of(type);
}

bool cw_mpi_attach(void)
{
    if (!find_queries() || !find_in_mpi(marker) || !cw_mpi_find_all())
        return false;
    cw_mpi.world = MPI_COMM_WORLD;
    cw_mpi.self = MPI_COMM_SELF;
    cw_mpi.no_comm = MPI_COMM_NULL;
    cw_mpi.no_request = MPI_REQUEST_NULL;
    cw_mpi.no_datatype = MPI_DATATYPE_NULL;
    cw_mpi.byte = MPI_BYTE;
    find_finished_request();
    find_datatypes();
    for (cw_mpi_call call = 0; call < CW_MPI_CALL_COUNT; call++) {
        cw_mpi.call_names[call] = commwatch_name_of(cw_mpi_call_name(call));
        name_type(call);
    }
    cw_mpi.blank_op = (commwatch_op){
        .size = sizeof(commwatch_op),
        .flags = COMMWATCH_HAS_HOST_TIMES,
        .peer = COMMWATCH_UNKNOWN,
        .bytes = COMMWATCH_UNKNOWN,
    };
    cw_mpi.local_link = commwatch_name_of("local");
    return true;
}

cw_datatype cw_mpi_common_datatype(MPI_Datatype handle)
{
    for (size_t i = 0; i < CW_MPI_DATATYPES; i++) {
        if (cw_mpi.datatypes[i].handle == handle)
            return cw_mpi.datatypes[i];
    }
    return (cw_datatype){.handle = handle, .size = COMMWATCH_UNKNOWN};
}

cw_datatype cw_mpi_datatype(MPI_Datatype handle)
{
    cw_datatype type = cw_mpi_common_datatype(handle);
    MPI_Count size;
    /* Asking about no type would raise an error of our own, on another handler than the call's. */
    if (!type.name && handle && handle != cw_mpi.no_datatype &&
        cw_mpi.Type_size_x(handle, &size) == MPI_SUCCESS)
        type.size = size;
    return type;
}
