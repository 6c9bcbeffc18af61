/* Draws a grid, sources as rows and destinations as columns: with a number in each cell if that
 * fits the terminal, and otherwise with two columns of colour or shade. */
#pragma once

#include "cli/render/heat_cell.h"

/* The most lines that can fit `width` columns, given the shortest labels. */
size_t cw_heat_map_most_lines(size_t width);

/* For both, the grid is sorted and the terminal's width is not 0. */
bool cw_heat_map_fits(const cw_grid *grid, size_t width);

/* Writes the title, the map and the legend. Returns whether modelled cells were marked with ~. */
bool cw_heat_map_draw(const cw_grid *grid, const cw_terminal *terminal,
                      const cw_heat_subject *subject);
