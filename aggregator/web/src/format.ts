/** Figures and names as a reader sees them. */
import type { Int } from "./api/json";

export const UNKNOWN = "–";

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const HUNDREDTHS = new Intl.NumberFormat("en-US", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** Controls and changes of direction, which could make one name look like another. */
const INVISIBLE = /[^\P{Cc}\n\t]|[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

/** A user's text with what is invisible spelt out, as the CLI does. */
export function visible(text: string): string {
  return text.replace(INVISIBLE, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u${hex.padStart(4, "0")}` : `\\x${hex.padStart(2, "0")}`;
  });
}

/** With thousands marked: for counts, not for ranks, steps or ids. */
export function count(value: Int | null | undefined): string {
  return value == null ? UNKNOWN : WHOLE.format(value);
}

/** Two decimals, or three digits if it is below 0.1. */
export function real(value: number | null | undefined): string {
  if (value == null) return UNKNOWN;
  if (value !== 0 && Math.abs(value) < 1e-6) return value.toExponential(2);
  return (value !== 0 && Math.abs(value) < 0.1 ? SMALL : HUNDREDTHS).format(value);
}

/** Such as "12.50 GB/s" and "3.00%". */
export function quantity(value: number | null | undefined, unit: string): string {
  if (value == null) return UNKNOWN;
  return unit === "%" ? `${real(value)}%` : `${real(value)} ${unit}`.trim();
}

/** For axes and legends: no trailing zeros. */
export function short(value: number): string {
  return (Math.abs(value) >= 1000 ? WHOLE : SMALL).format(value);
}

/** Milliseconds in the unit that suits them. */
export function duration(ms: number | null | undefined): string {
  if (ms == null) return UNKNOWN;
  const size = Math.abs(ms);
  if (size >= 7_200_000) return `${short(ms / 3_600_000)} h`;
  if (size >= 120_000) return `${short(ms / 60_000)} min`;
  if (size >= 1000) return `${short(ms / 1000)} s`;
  return size >= 1 || size === 0 ? `${short(ms)} ms` : `${short(ms * 1000)} µs`;
}

/** The same for an axis, whose round numbers are not round in minutes. */
export function tick(ms: number): string {
  return ms === 0 ? "0" : Math.abs(ms) >= 1000 ? `${short(ms / 1000)} s` : duration(ms);
}

/** Nanoseconds since 1970, to the second, in the reader's zone. */
export function time(ns: Int | null | undefined): string {
  if (ns == null) return UNKNOWN;
  const date = new Date(Number(BigInt(ns) / 1_000_000n));
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}

export function plural(amount: number, word: string): string {
  return `${count(amount)} ${word}${amount === 1 ? "" : "s"}`;
}

/** Such as "0-3, 8, 10-11". */
export function rankList(ranks: readonly number[]): string {
  const runs: [number, number][] = [];
  for (const rank of ranks) {
    const last = runs.at(-1);
    if (last && last[1] + 1 === rank) last[1] = rank;
    else runs.push([rank, rank]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
}

/** "slow_rank" becomes "Slow rank". */
export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** The server's notes and errors are clauses. */
export function sentence(clause: string): string {
  const text = visible(clause.charAt(0).toUpperCase() + clause.slice(1));
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
