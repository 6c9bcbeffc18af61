/** Stretches of time or of lanes, as the address holds them and as gestures change them. */

/** The second end is excluded. */
export type Range = readonly [from: number, to: number];

/** Null for anything but "A:B" with A at most B. */
export function parseRange(text: string | undefined): Range | null {
  const [, from, to] = /^(\d+):(\d+)$/.exec(text ?? "") ?? [];
  return from && to && Number(from) <= Number(to) ? [Number(from), Number(to)] : null;
}

export function rangeText([from, to]: Range): string {
  return `${from}:${to}`;
}

export function lengthOf([from, to]: Range): number {
  return to - from;
}

/** In whole numbers, at least `least` long, and moved to lie between 0 and `total`. */
export function fit(range: Range, total: number, least = 1): Range {
  const length = Math.min(total, Math.max(least, Math.round(lengthOf(range))));
  const from = Math.max(0, Math.min(total - length, Math.round(range[0])));
  return [from, from + length];
}

export function moved([from, to]: Range, by: number): Range {
  return [from + by, to + by];
}

/** `factor` times as long, with the point `fixed` where it was. */
export function scaled([from, to]: Range, factor: number, fixed = (from + to) / 2): Range {
  return [fixed + (from - fixed) * factor, fixed + (to - fixed) * factor];
}

export function covers(outer: Range, inner: Range): boolean {
  return outer[0] <= inner[0] && inner[1] <= outer[1];
}

/** Moved as little as it takes for `point` to lie well inside. */
export function showing(range: Range, point: number): Range {
  if (point >= range[0] && point < range[1]) return range;
  return moved(range, point - (range[0] + range[1]) / 2);
}
