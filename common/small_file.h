/* Files that are read and replaced whole. */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* Replaces `bytes`. CW_NOT_FOUND if there is no such file. */
CW_MUST_USE cw_error *cw_small_file_read(const char *path, cw_array *bytes);

/* After a crash or a loss of power the file is the old one or the new one. */
CW_MUST_USE cw_error *cw_small_file_replace(const char *folder, const char *name, const void *bytes,
                                            size_t size);
