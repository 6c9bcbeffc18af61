/** What keeps a chart of a thousand ranks cheap. */

/** Of more bars than this, a series is drawn as one shape, which has one colour. */
export const MOST_SHAPES = 128;

export const AS_ONE_SHAPE = { large: true, largeThreshold: MOST_SHAPES + 1 } as const;

/** Round places for the labels of many ranks, which spares ECharts measuring them. */
export function rankLabels(ranks: number, most: number): { interval?: number } {
  return ranks > MOST_SHAPES ? { interval: 2 ** Math.ceil(Math.log2(ranks / most)) - 1 } : {};
}
