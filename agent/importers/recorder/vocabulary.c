#include "agent/importers/recorder/vocabulary.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/importers/json_stream.h"
#include "common/memory.h"
#include "proto/op_types.h"

enum {
    MAX_NAME_SIZE = 128
};

/* Variants of one operation. Several may follow each other, the last of them listed first. */
static const char *const variants[] = {"_coalesced", "_single",      "_base",
                                       "_oop",       "_into_tensor", "_tensor"};

static const struct {
    const char *torch, *ours;
    int64_t size;
} data_types[] = {
    {"Float", "float32", 4},
    {"BFloat16", "bfloat16", 2},
    {"Half", "float16", 2},
    {"Double", "float64", 8},
    {"Long", "int64", 8},
    {"Int", "int32", 4},
    {"Short", "int16", 2},
    {"Char", "int8", 1},
    {"Byte", "uint8", 1},
    {"UInt16", "uint16", 2},
    {"UInt32", "uint32", 4},
    {"UInt64", "uint64", 8},
    {"Bool", "bool", 1},
    {"ComplexHalf", "complex32", 4},
    {"ComplexFloat", "complex64", 8},
    {"ComplexDouble", "complex128", 16},
    {"Float8_e4m3fn", "float8_e4m3", 1},
    {"Float8_e5m2", "float8_e5m2", 1},
    {"Float8_e4m3fnuz", "float8_e4m3fnuz", 1},
    {"Float8_e5m2fnuz", "float8_e5m2fnuz", 1},
    {"Float8_e8m0fnu", "float8_e8m0", 1},
    {"Float4_e2m1fn_x2", "float4_e2m1_x2", 1},
};

/* As PyTorch, its device meshes and Megatron describe their groups. */
static const struct {
    const char *pattern, *role;
} roles[] = {
    {"default_pg", "world"},
    {"@(?(mesh_)tp|tensor_model_parallel_group)", "tp"},
    {"@(?(mesh_)pp|pipeline_model_parallel_group)", "pp"},
    {"@(?(mesh_)?(fs)dp?(_shard|_replicate)|data_parallel_group?(_with_cp)?(_gloo))", "dp"},
    {"@(?(mesh_)ep|expert_model_parallel_group)", "ep"},
    {"@(?(mesh_)cp|context_parallel_group)", "cp"},
};

static bool ends_with(const char *text, const char *ending)
{
    size_t size = strlen(text);
    return size >= strlen(ending) && strcmp(text + size - strlen(ending), ending) == 0;
}

static const char *type_named(const char *word)
{
    if (strcmp(word, "all_reduce_barrier") == 0)
        return cw_op_type_name(CW_BARRIER);
    char stem[MAX_NAME_SIZE];
    snprintf(stem, sizeof stem, "%s", word);
    for (size_t i = 0; i < CW_COUNT(variants); i++) {
        if (ends_with(stem, variants[i]))
            stem[strlen(stem) - strlen(variants[i])] = '\0';
    }
    const char *known = cw_op_type_spelling(stem);
    return known == stem ? word : known;
}

/* Both "send 0->3" and "recv 2<-1" name the other end last. */
static int64_t peer_in(const char *text)
{
    const char *arrow = strstr(text, "->");
    arrow = arrow ? arrow : strstr(text, "<-");
    if (!arrow)
        return CW_NULL;
    char *end;
    int64_t peer = strtoll(arrow + 2, &end, 10);
    return end > arrow + 2 && peer >= 0 && peer < CW_MAX_RANKS ? peer : CW_NULL;
}

cw_recorded_call cw_recorded_call_of(const char *name, cw_symbols *symbols)
{
    const char *colon = strchr(name, ':'), *rest = colon ? colon + 1 : name;
    size_t backend_size = colon ? (size_t)(colon - name) : 0;
    char word[MAX_NAME_SIZE];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(rest, " "), rest);
    cw_symbol type = *word ? cw_symbols_add(symbols, type_named(word)) : CW_NULL;
    return (cw_recorded_call){
        .backend = colon ? cw_symbols_add_bytes(symbols, name, backend_size) : CW_NULL,
        .type = type,
        .local_peer = peer_in(rest),
        .is_message = cw_op_type_is_p2p(cw_op_type_of(type)),
        .reports_end = memmem(name, backend_size, "ccl", strlen("ccl")) != NULL,
        .closes_batch = ends_with(word, "coalesced"),
        .is_part = ends_with(word, "_oop"),
    };
}

int64_t cw_recorded_product(int64_t a, int64_t b)
{
    int64_t result;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &result) ? CW_NULL : result;
}

const char *cw_recorded_dtype(const char *name, int64_t *element_size)
{
    *element_size = CW_NULL;
    for (size_t i = 0; i < CW_COUNT(data_types) && name; i++) {
        if (strcmp(name, data_types[i].torch) == 0) {
            *element_size = data_types[i].size;
            return data_types[i].ours;
        }
    }
    return name;
}

static cw_recorded_size size_of_tensor(const cw_json *shape, const char *dtype, cw_symbols *symbols)
{
    int64_t count = shape->type == CW_JSON_ARRAY ? 1 : CW_NULL, element_size;
    CW_JSON_EACH (length, shape)
        count = cw_recorded_product(count, cw_json_scaled(length, 0));
    dtype = cw_recorded_dtype(dtype, &element_size);
    return (cw_recorded_size){count, cw_recorded_product(count, element_size),
                              cw_symbols_add(symbols, dtype)};
}

static int64_t whole_sum(int64_t a, int64_t b)
{
    return a == CW_NULL || b == CW_NULL ? CW_NULL : cw_sum(a, b);
}

/* Of all the entry's outputs or inputs, or of the first alone. */
static cw_recorded_size size_of_tensors(const cw_json *entry, bool outputs, bool only_first,
                                        cw_symbols *symbols)
{
    const cw_json *shapes = cw_json_field(entry, outputs ? "output_sizes" : "input_sizes");
    const cw_json *dtypes = cw_json_field(entry, outputs ? "output_dtypes" : "input_dtypes");
    cw_recorded_size total = {CW_NULL, CW_NULL, CW_NULL};
    if (!shapes)
        return total;
    size_t at = 1;
    CW_JSON_EACH (shape, shapes) {
        const cw_json *dtype = dtypes && at < dtypes->span ? dtypes + at : NULL;
        at += dtype ? dtype->span : 0;
        cw_recorded_size one = size_of_tensor(shape, cw_json_text(dtype), symbols);
        if (shape == shapes + 1)
            total = one;
        else if (!only_first)
            total = (cw_recorded_size){whole_sum(total.count, one.count),
                                       whole_sum(total.bytes, one.bytes),
                                       total.dtype == one.dtype ? one.dtype : CW_NULL};
    }
    return total;
}

cw_recorded_size cw_recorded_size_of(const cw_json *entry, cw_symbol type, cw_symbols *symbols)
{
    cw_op_type known = cw_op_type_of(type);
    if (known == CW_BARRIER) /* Its tensor is the library's own. */
        return (cw_recorded_size){CW_NULL, CW_NULL, CW_NULL};
    if (known != CW_GATHER && known != CW_SCATTER && known != CW_RECV)
        return size_of_tensors(entry, known == CW_ALL_GATHER, false, symbols);
    /* One side is the member's share; which, depends on the backend. The other is empty, or on the
     * root all shares, as a list or as one tensor. A receive may list either side or both. */
    cw_recorded_size input = size_of_tensors(entry, false, true, symbols);
    cw_recorded_size output = size_of_tensors(entry, true, true, symbols);
    return input.count <= 0 || (output.count > 0 && output.count < input.count) ? output : input;
}

/* Frames of C++, if they were asked for, come before those of Python. */
static bool is_own_code(const char *file)
{
    bool is_torch = strncmp(file, "torch/", strlen("torch/")) == 0 || strstr(file, "/torch/");
    return !is_torch && (ends_with(file, ".py") || *file == '<');
}

cw_symbol cw_recorded_caller(const cw_json *frames, cw_symbols *symbols)
{
    if (!frames)
        return CW_NULL;
    CW_JSON_EACH (frame, frames) {
        const char *file = cw_json_text(cw_json_field(frame, "filename"));
        const char *function = cw_json_text(cw_json_field(frame, "name"));
        const char *line = cw_json_text(cw_json_field(frame, "line"));
        if (!file || !function || !line || !is_own_code(file))
            continue;
        char *text = cw_format("%s (%s:%s)", function, file, line);
        cw_symbol caller = cw_symbols_add(symbols, text);
        free(text);
        return caller;
    }
    return CW_NULL;
}

const char *cw_recorded_role(const char *description)
{
    for (size_t i = 0; i < CW_COUNT(roles) && description; i++) {
        if (fnmatch(roles[i].pattern, description, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return roles[i].role;
    }
    return NULL;
}
