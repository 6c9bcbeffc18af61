#include "agent/importers/kineto/kernels.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

#define ANONYMOUS "(anonymous namespace)::"

/* These are looked for in a function's own name. The types that it takes prove nothing, and words
 * such as all_reduce are not enough: a compiler names its fused kernels after their neighbours. */
static const char *const nccl_patterns[] = {"nccl*", "rccl*", "*[nr]ccl*kernel*"};
static const char *const other_patterns[] = {
    /* PyTorch's symmetric memory; the shots are TensorRT-LLM's too. */
    "*multimem_*",
    "*symmetric_memory::*",
    "*intra_node_comm::*",
    "*@(one|two)?(_)shot?(_)@(all?(_)reduce|all?(_)gather|reduce?(_)scatter)*",
    /* DeepEP, and other exchanges between experts. */
    "*@(internode|intranode)@(::|_ll|[0-9])*",
    "*moe?(_)@(a2a|all?(_)to?(_)all)*",
    /* vLLM, SGLang and AITER. */
    "*cross_device_reduce*",
    "*quickreduce::*",
    /* TensorRT-LLM and FlashInfer. */
    "*allreduce_fusion*",
    "*lamport*all?(_)reduce*",
    /* Transformer Engine. */
    "*userbuffers_*",
    "*@(nv|roc)shmem*",
    "*msccl*",
};

static const struct {
    const char *pattern, *type;
} types[] = {
    {"*reduce?(_)scatter*", "reduce_scatter"},
    {"*@(all?(_)reduce|cross_device_reduce)*", "all_reduce"},
    {"*all?(_)gather*", "all_gather"},
    {"*all?(_)to?(_)all*", "alltoall"},
    {"*broadcast*", "broadcast"},
    {"*barrier*", "barrier"},
    {"*kernel_reduce_*", "reduce"},
};

static bool is_like(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_like_any(const char *text, const char *const *patterns, size_t count)
{
    while (count && !is_like(text, patterns[count - 1]))
        count--;
    return count;
}

/* "void a::(anonymous namespace)::f<int>(int*)" gives "a::f". The caller frees it. */
static char *function_of(const char *name)
{
    char *function = cw_strdup(name + (strncmp(name, "void ", 5) == 0 ? 5 : 0));
    for (char *at; (at = strstr(function, ANONYMOUS));)
        memmove(at, at + strlen(ANONYMOUS), strlen(at + strlen(ANONYMOUS)) + 1);
    function[strcspn(function, "<(")] = '\0';
    return function;
}

/* The last of the user's patterns that is found in the name decides. */
static bool user_takes(const char *patterns, const char *name, bool otherwise)
{
    bool takes = otherwise;
    for (const char *at = patterns; at && *(at += strspn(at, ", "));) {
        bool exempts = *at == '!';
        int size = (int)strcspn(at += exempts, ",");
        while (size && at[size - 1] == ' ')
            size--;
        char *pattern = cw_format("*@(%.*s)*", size, at);
        if (size && is_like(name, pattern))
            takes = !exempts;
        free(pattern);
        at += size;
    }
    return takes;
}

/* NCCL runs any operation in its SendRecv and Generic kernels. */
static const char *type_of(const char *function, cw_kernel_class kernel_class)
{
    const char *colon = strrchr(function, ':'), *last = colon ? colon + 1 : function;
    for (size_t i = 0; i < CW_COUNT(types); i++) {
        if (is_like(last, types[i].pattern))
            return types[i].type;
    }
    return kernel_class == CW_KERNEL_OF_NCCL || !*last ? "unknown" : last;
}

cw_kernel_names cw_kernel_names_of(const char *patterns, cw_symbols *symbols)
{
    return (cw_kernel_names){patterns, symbols, CW_MAP(cw_kernel_kind, 1)};
}

void cw_kernel_names_free(cw_kernel_names *names)
{
    cw_map_free(&names->known);
}

cw_kernel_kind cw_kernel_kind_of(cw_kernel_names *names, cw_symbol name)
{
    bool is_new;
    cw_kernel_kind *kind = cw_map_insert(&names->known, &name, &is_new);
    const char *text = is_new ? cw_symbols_text(names->symbols, name) : NULL;
    if (!text)
        return *kind;
    char *function = function_of(text);
    bool is_fused = is_like(function, "triton_*_fused*");
    if (!is_fused && is_like_any(function, nccl_patterns, CW_COUNT(nccl_patterns)))
        kind->kernel_class = CW_KERNEL_OF_NCCL;
    else if (user_takes(names->patterns, text,
                        !is_fused &&
                            is_like_any(function, other_patterns, CW_COUNT(other_patterns))))
        kind->kernel_class = CW_KERNEL_COMMUNICATES;
    if (kind->kernel_class != CW_KERNEL_COMPUTES) {
        kind->type = cw_symbols_add(names->symbols, type_of(function, kind->kernel_class));
        kind->function = cw_symbols_add(names->symbols, function);
    }
    free(function);
    return *kind;
}
