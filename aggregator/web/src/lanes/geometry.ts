/** Where lanes and bars lie on the canvas, in CSS pixels. */
import type { Bar, Lane, Spot } from "./model";
import { lengthOf, type Range } from "./range";

export interface Strip {
  lane: Lane;
  top: number;
  height: number;
  rows: number;
}

export interface Geometry {
  width: number;
  height: number;
  time: Range;
  strips: Strip[];
}

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** How far beside a thin bar the pointer still takes it. */
const REACH = 4;

/** Shares `height` among the lanes, in proportion to their weights. */
export function stripsOf(
  lanes: readonly Lane[],
  height: number,
  weigh: (lane: Lane) => number,
): Strip[] {
  const scale = height / lanes.reduce((sum, lane) => sum + weigh(lane), 0);
  let bottom = 0;
  return lanes.map((lane) => {
    const top = bottom;
    bottom += weigh(lane) * scale;
    return { lane, top, height: bottom - top, rows: Math.max(1, lane.rows ?? 1) };
  });
}

export function xOf(geometry: Geometry, ns: number): number {
  return ((ns - geometry.time[0]) / lengthOf(geometry.time)) * geometry.width;
}

export function timeAt(geometry: Geometry, x: number): number {
  return geometry.time[0] + (x / geometry.width) * lengthOf(geometry.time);
}

/** The part of a bar that is in view, at least a pixel wide. Null if there is none. */
export function boxOf(geometry: Geometry, strip: Strip, bar: Bar): Box | null {
  if (bar.end_ns < geometry.time[0] || bar.start_ns > geometry.time[1]) return null;
  const x = Math.min(geometry.width - 1, Math.max(0, xOf(geometry, bar.start_ns)));
  const width = Math.max(1, Math.min(geometry.width, xOf(geometry, bar.end_ns)) - x);
  const margin = strip.height < 5 ? 0 : Math.min(4, strip.height / 8);
  const pitch = (strip.height - 2 * margin) / strip.rows;
  const gap = strip.rows > 1 && pitch > 4 ? 1 : 0;
  return { x, y: strip.top + margin + bar.row * pitch, width, height: pitch - gap };
}

export function spotAt(geometry: Geometry, x: number, y: number): Spot | null {
  const strip = geometry.strips.find(({ top, height }) => y >= top && y < top + height);
  let best: Spot | null = null;
  let least = REACH;
  for (const bar of strip?.lane.bars ?? []) {
    const box = boxOf(geometry, strip!, bar);
    if (!box) continue;
    const beside = Math.max(box.x - x, x - box.x - box.width, box.y - y, y - box.y - box.height);
    // Of bars that lie on one another, the narrowest could not be reached otherwise.
    const distance = beside > 0 ? beside : -1 / box.width;
    if (distance <= least) [best, least] = [{ lane: strip!.lane, bar }, distance];
  }
  return best;
}

/** Round times about `pixels` apart, with their milliseconds. */
export function ticksOf({ time, width }: Geometry, pixels = 110): [ns: number, text: string][] {
  const least = Math.max(1, (lengthOf(time) * pixels) / Math.max(width, pixels));
  const power = Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** power).find((each) => each >= least)!;
  const digits = Math.max(0, 6 - Math.floor(Math.log10(step)));
  const first = Math.ceil(time[0] / step);
  return Array.from({ length: Math.floor(time[1] / step) - first + 1 }, (_, index) => {
    const ns = (first + index) * step;
    const fraction = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    return [ns, (ns / 1e6).toLocaleString("en-US", fraction)];
  });
}
