/** Which colour each cell gets, and what the legend says of them. */
import { visible } from "../../format";
import type { Theme } from "../../theme";
import { type Cell, numberOf, type Picture } from "./picture";

export interface Shades {
  /** The last two are for a slight cell, and for one without the figure. */
  colours: string[];
  /** A place among the colours. */
  shadeOf: (cell: Cell) => number;
  /** The values at the start, middle and end of a gradient. */
  ticks: [number, number, number] | null;
  isLogarithmic: boolean;
  /** Without a gradient, what each colour stands for. */
  kinds: string[];
}

/** Past this ratio, a linear scale would give all but the largest cells one colour. */
const WIDE_RATIO = 8;

/** Cells that are smaller still, such as a barrier's few bytes, all get the first colour. */
const WIDEST_RATIO = 1000;

const GRADIENT_STEPS = 63;

/** The largest change has the full colour only if it is this share of its cell, so noise is pale. */
const NOTABLE_SHARE = 0.1;

/** Kinds of link keep their colours from one job to the next. */
const LINK_ORDER = [["nvlink", "hccs"], ["rdma"], ["pcie"], ["shm", "sio"], ["local"], ["tcp"]];

function extent(numbers: readonly (number | null)[]): [least: number, most: number] {
  let [least, most] = [Infinity, 0];
  for (const number of numbers) {
    if (!number) continue;
    least = Math.min(least, Math.abs(number));
    most = Math.max(most, Math.abs(number));
  }
  return [least, most];
}

function channelsOf(colour: string): number[] {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

/** Black or white, whichever reads better on it. */
export function inkOn(colour: string): string {
  const [red = 0, green = 0, blue = 0] = channelsOf(colour);
  return 0.299 * red + 0.587 * green + 0.114 * blue > 118 ? "#10151c" : "#ffffff";
}

function spread(stops: readonly string[]): string[] {
  return Array.from({ length: GRADIENT_STEPS }, (_, step) => {
    const place = (step / (GRADIENT_STEPS - 1)) * (stops.length - 1);
    const [from, to] = [Math.floor, Math.ceil].map((round) => channelsOf(stops[round(place)]!));
    const mixed = from!.map((level, at) => Math.round(level + (to![at]! - level) * (place % 1)));
    return `#${mixed.map((level) => level.toString(16).padStart(2, "0")).join("")}`;
  });
}

function grey(theme: Theme, share: number): string {
  return spread([theme.sunken, theme.muted])[Math.floor(GRADIENT_STEPS * share)]!;
}

/** For a cell of which there is little to say. It must still differ from an empty one. */
const paleOn = (theme: Theme) => grey(theme, 0.2);

function withGreys(colours: readonly string[], theme: Theme): string[] {
  return [...colours, paleOn(theme), grey(theme, 0.65)];
}

function gradient(stops: string[], theme: Theme, low: number, high: number, isLog: boolean) {
  const colours = spread(stops);
  const along = isLog ? Math.log : (number: number) => number;
  const [start, length] = [along(low), along(high) - along(low)];
  const shadeOf = (cell: Cell) => {
    const number = numberOf(cell);
    if (number === null) return colours.length + 1;
    if (cell.isSlight) return colours.length;
    const share = length > 0 ? (along(number) - start) / length : 0.5;
    return Math.round(Math.max(0, Math.min(1, share)) * (colours.length - 1));
  };
  const middle = isLog ? Math.sqrt(low * high) : (low + high) / 2;
  const ticks: Shades["ticks"] = [low, middle, high];
  return {
    colours: withGreys(colours, theme),
    shadeOf,
    ticks,
    isLogarithmic: isLog,
    kinds: [],
  };
}

function ofAmounts({ cells }: Picture, theme: Theme, min: number | null): Shades {
  const [least, most] = extent(cells.filter((cell) => !cell.isSlight).map(numberOf));
  const isLog = min === null && most > WIDE_RATIO * least;
  const low = isLog ? Math.max(least, most / WIDEST_RATIO) : Math.max(0, min ?? 0);
  // Most of a healthy job lies at the top, where the last stop would glare.
  const stops = theme.sequential.slice(0, -1);
  return gradient(stops, theme, low, most, isLog);
}

/** The warm end is the worse one: more time or size, or less bandwidth. */
function ofDifferences({ cells, value }: Picture, theme: Theme): Shades {
  const [, most] = extent(cells.map(numberOf));
  const moved = cells.find((cell) => Math.abs(cell.difference ?? 0) === most);
  const reach = Math.max(most, NOTABLE_SHARE * Number(moved?.value ?? 0));
  const stops = theme.diverging.map((stop, at) => (at === 2 ? paleOn(theme) : stop));
  return gradient(value === "bandwidth" ? stops.reverse() : stops, theme, -reach, reach, false);
}

function ofKinds(kinds: string[], colours: string[], theme: Theme, kindOf: (cell: Cell) => number) {
  const shadeOf = (cell: Cell) => (kindOf(cell) < 0 ? kinds.length + 1 : kindOf(cell));
  return {
    colours: withGreys(colours, theme),
    shadeOf,
    ticks: null,
    isLogarithmic: false,
    kinds,
  };
}

function ofTransports({ cells }: Picture, theme: Theme): Shades {
  const links = [...new Set(cells.flatMap((cell) => cell.value ?? []))].map(String).sort();
  const places: number[] = [];
  for (const link of links) {
    let place = LINK_ORDER.findIndex((names) => names.includes(link));
    if (place < 0 || places.includes(place)) place = Math.max(LINK_ORDER.length - 1, ...places) + 1;
    places.push(place);
  }
  const colours = places.map((place) => theme.series[place % theme.series.length]!);
  return ofKinds(links.map(visible), colours, theme, (cell) => links.indexOf(cell.value as string));
}

function ofTransportChanges(theme: Theme): Shades {
  const colours = [paleOn(theme), theme.diverging[4]!];
  return ofKinds(["The same", "Changed"], colours, theme, ({ value, baseline }) =>
    value === null || baseline?.value == null ? -1 : Number(value !== baseline.value),
  );
}

/** Colours begin at `min`, the start of the visible range, which spreads close values apart. */
export function shadesOf(picture: Picture, theme: Theme, min: number | null): Shades {
  if (picture.value === "transport")
    return picture.isCompared ? ofTransportChanges(theme) : ofTransports(picture, theme);
  return picture.isCompared ? ofDifferences(picture, theme) : ofAmounts(picture, theme, min);
}
