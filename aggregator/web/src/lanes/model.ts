/** What the view `lanes` gives. Its times are nanoseconds after the origin. */
import type { Int } from "../api/json";
import { count, UNKNOWN } from "../format";

export interface Bar {
  start_ns: number;
  end_ns: number;
  row: number;
  /** These describe the longest, if it is `merged`. */
  name: string;
  type: string;
  elapsed_ns?: Int;
  /** An operation has the next three. */
  group?: string;
  seq?: Int;
  started_at?: Int;
  step?: Int;
  peer?: number;
  merged?: number;
  total_ns?: Int;
  anchor?: 1;
  found?: 1;
  pending?: 1;
}

export interface Lane {
  lane: string;
  rank: number;
  title: string;
  kind: string;
  count: number;
  total_ms: number | null;
  host: string | null;
  number: Int | null;
  rows: number | null;
  origin_ns: Int;
  span_ns: Int;
  first_step: Int | null;
  last_step: Int | null;
  /** Null until they are fetched. */
  bars: Bar[] | null;
}

export interface Spot {
  lane: Lane;
  bar: Bar;
}

export function findSpot(
  lanes: readonly Lane[],
  fits: (bar: Bar, lane: Lane) => unknown,
): Spot | null {
  for (const lane of lanes) {
    const bar = lane.bars?.find((each) => fits(each, lane));
    if (bar) return { lane, bar };
  }
  return null;
}

/** What `--op`, `--align` and `--find` take to mean this operation on every member. */
export function callOf(op: { type: string; seq?: Int | null; group?: string }): string {
  const call = op.type.endsWith(`#${op.seq}`) ? op.type : `${op.type}#${op.seq}`;
  return op.group === undefined ? call : `${call}@${op.group}`;
}

/** Nanoseconds as milliseconds, with every digit. */
export function exactMs(ns: Int | undefined): string {
  if (ns === undefined) return UNKNOWN;
  const whole = BigInt(ns);
  return `${count(whole / 1_000_000n)}.${String(whole % 1_000_000n).padStart(6, "0")} ms`;
}

/** The steps that the server kept of too many, as `--step` takes them. */
export function keptSteps(lanes: readonly Lane[]): string | undefined {
  const { first_step: first, last_step: last } = lanes[0] ?? {};
  return first == null ? undefined : first === last ? `${first}` : `${first}:${last}`;
}
