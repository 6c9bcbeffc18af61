/* Text from a job or a peer, which may be anything: what in it is a character, and which characters
 * a terminal or a log viewer would act on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"
#include "common/memory.h"

typedef struct {
    uint32_t code; /* The first byte, if not valid. */
    size_t size;   /* 1, if not valid. */
    bool valid;    /* Well-formed UTF-8. */
} cw_character;

/* The first character of NUL-terminated text. */
cw_character cw_character_at(const char *text);

/* C0 and C1 controls, line separators, and whatever changes the direction of other text. */
bool cw_is_control(uint32_t code);

/* Appends to an array of bytes, spelling out controls and bytes that are not UTF-8 in C's manner:
 * \n, \x1b, \u202e. Text from a job or a peer must pass through here before a person sees it. */
void cw_text_add_safely(cw_array *text, const char *words);

/* A copy spelt in that way, which the caller frees. */
CW_NEVER_NULL char *cw_safe_text(const char *words);
