#include "cli/render/heat_picks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/text.h"

enum {
    MOST_OPERATIONS = 24,
    MOST_CELLS = 64, /* Of one operation. */
    INDENT = 2,
    HANGING_INDENT = 6,
};

typedef struct {
    char *name;
    cw_array cells; /* Text. */
    size_t cell_count;
} operation;

/* NULL if there is no room for another. */
static operation *operation_called(cw_heat_picks *picks, const char *name)
{
    CW_EACH (operation, known, &picks->operations) {
        if (strcmp(known->name, name) == 0)
            return known;
    }
    if (picks->operations.count == MOST_OPERATIONS)
        return NULL;
    operation *added = CW_PUSH(&picks->operations, operation);
    *added = (operation){.name = cw_strdup(name)};
    return added;
}

void cw_heat_picks_add(cw_heat_picks *picks, const char *name, double seq, const char *src,
                       const char *dst)
{
    /* A name without a number, such as MPI_Allreduce, is that of many calls. */
    bool needs_seq = !isnan(seq) && !strpbrk(name, "0123456789");
    char *call = needs_seq ? cw_format("%s#%.0f", name, seq) : cw_strdup(name);
    operation *found = operation_called(picks, call);
    free(call);
    if (!found || found->cell_count == MOST_CELLS) {
        picks->left_out++;
        return;
    }
    found->cell_count++;
    cw_text_addf(&found->cells, " %s>%s", src, dst);
}

void cw_heat_picks_write(const cw_heat_picks *picks, const cw_terminal *terminal)
{
    if (picks->operations.count)
        fputs("Operations, by src>dst:\n", terminal->stream);
    CW_EACH (const operation, each, &picks->operations) {
        char *line =
            cw_format("%s:%.*s", each->name, (int)each->cells.count, (char *)each->cells.items);
        char *safe = cw_safe_text(line);
        cw_write_spaces(terminal->stream, INDENT);
        cw_write_wrapped(terminal->stream, safe, INDENT, HANGING_INDENT, terminal->width);
        free(safe);
        free(line);
    }
    if (picks->left_out)
        fprintf(terminal->stream, "  --list names %zu more.\n", picks->left_out);
}

void cw_heat_picks_free(cw_heat_picks *picks)
{
    CW_EACH (operation, each, &picks->operations) {
        free(each->name);
        cw_array_free(&each->cells);
    }
    cw_array_free(&picks->operations);
}
