/* Metrics in Prometheus's text format. Samples are added in any order, and come out by family. */
#pragma once

#include "common/array.h"
#include "common/memory.h"
#include "common/table.h"

#define CW_EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Each is declared once, and lasts as long as the program. */
typedef struct {
    const char *name; /* One that ends in _total is a counter, else a gauge. */
    const char *help; /* One line, without a backslash. */
} cw_metric_family;

/* Zeroed, it is empty. */
typedef struct {
    cw_array samples;
} cw_exposition;

/* `labels` is an object of texts, of any bytes, and integers. What is unknown is left out: a
 * null label, and the whole sample if `value` is null. Of samples with equal labels the first
 * counts, since Prometheus takes only one. */
void cw_expose_labelled(cw_exposition *exposition, const cw_metric_family *family, cw_value value,
                        cw_value labels);

static inline void cw_expose(cw_exposition *exposition, const cw_metric_family *family,
                             cw_value value)
{
    cw_expose_labelled(exposition, family, value, cw_object(NULL, 0));
}

/* The same, with labels made by cw_keyed(). */
#define CW_EXPOSE(exposition, family, value, ...)                                                  \
    cw_expose_labelled(                                                                            \
        exposition, family, value,                                                                 \
        cw_object((const cw_value[]){__VA_ARGS__}, CW_COUNT(((const cw_value[]){__VA_ARGS__}))))

/* The release, and what this process uses of the machine. */
void cw_expose_process(cw_exposition *exposition, const char *program);

/* Appends the text, without a NUL. */
void cw_exposition_write(cw_exposition *exposition, cw_array *text);

void cw_exposition_free(cw_exposition *exposition);
