import type { Theme } from "../theme";

/** Places in the theme's series. A type keeps its colour from one job and screen to the next. */
const PLACES = new Map([
  ["all_reduce", 0],
  ["all_gather", 1],
  ["reduce_scatter", 2],
  ["broadcast", 3],
  ["send", 4],
  ["batch_send_recv", 4],
  ["alltoall", 5],
  ["alltoallv", 5],
  ["recv", 7],
]);

const OTHER = 7;

export function seriesColour(theme: Theme, place: number | undefined): string {
  return theme.series[place ?? OTHER] ?? theme.muted;
}

export function typeColour(theme: Theme, type: string): string {
  // The series' one colour that is left is a yellow, in which a thin bar is lost on white.
  return PLACES.has(type) ? seriesColour(theme, PLACES.get(type)) : theme.other;
}

/** Black or white, whichever reads better on a colour "#rrggbb". */
export function inkOn(colour: string): string {
  const channel = (at: number) => (parseInt(colour.slice(at, at + 2), 16) / 255) ** 2.2;
  const luminance = 0.2126 * channel(1) + 0.7152 * channel(3) + 0.0722 * channel(5);
  return luminance > 0.2 ? "#0b1017" : "#ffffff";
}
