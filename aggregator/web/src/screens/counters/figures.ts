/** The rows of the view `counters`, and its figures in the units of the text report. */
import type { Int } from "../../api/json";
import { short, UNKNOWN } from "../../format";

export interface Entry {
  section: "statistics" | "memory";
  entry: string;
  text: string;
  name: string | null;
  top_rank: number | null;
  top_percent: number | null;
}

export interface Statistic {
  rank: number | null;
  name: string;
  count: Int | null;
  value: number | null;
  max: number | null;
  mean: number | null;
  unit: string | null;
  style: "total" | "hit_rate" | "gauge" | "throughput" | "memory";
  value_per_s: number | null;
  peak_bytes: Int | null;
  global_peak_bytes: Int | null;
}

export interface Interval {
  name: string;
  start_at: Int;
  end_at: Int;
  value_per_s: number | null;
  count_per_s: number | null;
  unit: string | null;
  style: Statistic["style"];
  ranks: number;
}

export interface Scale {
  name: string;
  size: number;
}

const BYTES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => ({
  name,
  size: 1024 ** power,
}));
const SECONDS = ["ns", "µs", "ms", "s"].map((name, power) => ({ name, size: 1000 ** (power - 3) }));

/** The largest multiple of the unit in which `figure` is at least 1. */
export function scaleFor(figure: number, unit: string | null): Scale {
  const scales = unit === "bytes" ? BYTES : unit === "seconds" ? SECONDS : [];
  const fitting = scales.filter(({ size }) => size <= (Math.abs(figure) || 1));
  return fitting.at(-1) ?? scales[0] ?? { name: unit ?? "", size: 1 };
}

export function amount(figure: Int | null, unit: string | null): string {
  if (figure == null) return UNKNOWN;
  const { name, size } = scaleFor(Number(figure), unit);
  return `${short(Number(figure) / size)} ${name}`.trim();
}

export function largest(figures: readonly (number | null)[]): number {
  return figures.reduce<number>((most, figure) => Math.max(most, Math.abs(figure ?? 0)), 0);
}
