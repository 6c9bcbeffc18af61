#include "cli/render/renderer.h"

#include <string.h>

size_t cw_canvas_column(const cw_canvas *canvas, const char *name)
{
    for (size_t i = 0; i < canvas->column_count; i++) {
        if (strcmp(canvas->columns[i].name, name) == 0)
            return i;
    }
    return CW_NO_COLUMN;
}

const char *cw_cell_text(const cw_value *cells, size_t column)
{
    return column != CW_NO_COLUMN && cells[column].type == CW_VALUE_TEXT ? cells[column].text
                                                                         : NULL;
}

double cw_cell_number(const cw_value *cells, size_t column)
{
    if (column == CW_NO_COLUMN)
        return NAN;
    const cw_value *cell = &cells[column];
    if (cell->type == CW_VALUE_INT)
        return (double)cell->integer;
    return cell->type == CW_VALUE_REAL ? cell->real : NAN;
}
