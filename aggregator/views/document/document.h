/* One self-contained document, in HTML or Markdown. Every text that is passed in is escaped. */
#pragma once

#include "aggregator/views/document/chart.h"

typedef struct {
    bool is_markdown;
    cw_array bytes;
    /* Private. */
    cw_array images; /* Markdown keeps them at its end, so that it can be read as it is. */
    size_t image_count;
    const char *const *headings;
    size_t column;
} cw_document;

typedef enum {
    CW_TONE_PLAIN,
    CW_TONE_STRONG,
    CW_TONE_MISSING, /* Something that the reader must not overlook. */
    CW_TONE_CODE,
} cw_tone;

void cw_document_begin(cw_document *document, bool is_markdown, const char *title);

/* `level` is 2 or 3. */
void cw_document_heading(cw_document *document, int level, const char *text);
void cw_document_paragraph(cw_document *document, cw_tone tone, const char *format, ...)
    CW_PRINTF(3);

/* `headings` ends with NULL and must last until the table ends. One that begins with '>' heads
 * figures, which are set to the right. Cells then fill the rows in order. */
void cw_document_begin_table(cw_document *document, const char *const *headings);
void cw_document_cell(cw_document *document, cw_tone tone, const char *format, ...) CW_PRINTF(3);
void cw_document_end_table(cw_document *document);

/* Draws it unless it is empty, and frees it. */
void cw_document_take_chart(cw_document *document, cw_chart *chart);

/* Returns the text, which the caller frees. Nothing else is left to free. */
char *cw_document_finish(cw_document *document);
