/* Building HTML, SVG and Markdown in an array of bytes. */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* Appends markup as it is. No user's text may pass through here. */
void cw_markup(cw_array *out, const char *format, ...) CW_PRINTF(2);

/* Both append any text so that it stays text, on one line: for an element or a quoted attribute,
 * and for a paragraph, a heading or a table's cell. */
void cw_markup_xml_text(cw_array *out, const char *text);
void cw_markup_markdown_text(cw_array *out, const char *text);

void cw_markup_base64(cw_array *out, const cw_array *bytes);
