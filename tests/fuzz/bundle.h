/* One input as a folder of files, since most formats make sense only together.
 *
 * A line "@@ PATH" begins a file, and what comes before the first is called `first_name`. A file
 * whose name ends in .db may be written as SQL, which is much easier to mutate than its pages. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Never writes outside `folder`. */
void cw_fuzz_unbundle(const char *folder, const char *first_name, const uint8_t *data, size_t size);
