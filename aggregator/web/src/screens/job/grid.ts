/** The same in each of the screen's charts, so that they line up. */
export const GRID = { left: 76, right: 24 };
