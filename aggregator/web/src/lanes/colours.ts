import type { Theme } from "../theme";

/** Places in the theme's series. A type keeps its colour from one job and screen to the next. */
const PLACES = new Map([
  ["all_reduce", 0],
  ["all_gather", 1],
  ["reduce_scatter", 2],
  ["broadcast", 3],
  ["send", 4],
  ["batch_send_recv", 4],
  ["recv", 5],
  ["alltoall", 6],
  ["alltoallv", 6],
]);

const OTHER = 7;

export function seriesColour(theme: Theme, place: number | undefined): string {
  return theme.series[place ?? OTHER] ?? theme.muted;
}

export function typeColour(theme: Theme, type: string): string {
  return seriesColour(theme, PLACES.get(type));
}

/** Black or white, whichever reads better on a colour "#rrggbb". */
export function inkOn(colour: string): string {
  const channel = (at: number) => (parseInt(colour.slice(at, at + 2), 16) / 255) ** 2.2;
  const luminance = 0.2126 * channel(1) + 0.7152 * channel(3) + 0.0722 * channel(5);
  return luminance > 0.2 ? "#0b1017" : "#ffffff";
}
