/** A table's columns: what the view declares, and what a screen adds to that. */
import type { ComponentChildren } from "preact";

import type { ColumnInfo } from "../api/client";
import { toJson } from "../api/json";
import { count, rankList, real, time, UNKNOWN, visible, words } from "../format";

export interface Column<Row> {
  /** The view's column, or any other name together with `value` or `cell`. */
  name: string;
  title?: string;
  unit?: string;
  help?: string;
  /** What is sorted and copied. A column without it that rows lack, such as buttons, is neither. */
  value?: (row: Row) => unknown;
  cell?: (row: Row) => ComponentChildren;
  /** Text that may take several lines. */
  wraps?: boolean;
}

export type ColumnSpec<Row> = (keyof Row & string) | Column<Row>;

export interface FullColumn<Row> extends Required<Column<Row>> {
  hasValues: boolean;
  isNumeric: boolean;
}

const UNIT_ENDING = /_(us|ms|s|mb|gb_s|percent|ns)$/;
const ACRONYM = /\b(id|sdma|rdma|uuid|pid|gpu)\b/gi;

/** Integers that count something. The others name something, and get no commas. */
const COUNTS = /(^|_)(count|ops|bytes|dropped|ranks|incidents|packets|rows|value|max)$/;

function titleOf(name: string, unit: string): string {
  const stem = unit ? name.replace(UNIT_ENDING, "") : name;
  return words(stem).replace(ACRONYM, (letters) => letters.toUpperCase());
}

function textOf(value: unknown, name: string, info?: Partial<ColumnInfo>): string {
  if (value == null) return UNKNOWN;
  if (typeof value === "string") return visible(value);
  if (typeof value === "number" || typeof value === "bigint") {
    if (info?.unit === "time") return time(value);
    const isReal = info?.type ? info.type === "real" : !Number.isInteger(Number(value));
    return isReal ? real(Number(value)) : COUNTS.test(name) ? count(value) : String(value);
  }
  if (!Array.isArray(value)) return visible(toJson(value));
  if (value.every(Number.isInteger)) return rankList(value as number[]) || UNKNOWN;
  return value.map((item) => textOf(item, name)).join(", ");
}

export function completeColumns<Row extends object>(
  specs: readonly ColumnSpec<Row>[] | undefined,
  infos: readonly ColumnInfo[],
  rows: readonly Row[],
): FullColumn<Row>[] {
  const wanted: readonly (string | Column<Row>)[] =
    specs ?? infos.filter((info) => !info.wide).map((info) => info.name);
  return wanted.map((spec) => {
    const own: Column<Row> = typeof spec === "string" ? { name: spec } : spec;
    const info = infos.find(({ name }) => name === own.name);
    const value = own.value ?? ((row: Row) => (row as Record<string, unknown>)[own.name]);
    const unit = own.unit ?? info?.unit ?? "";
    const sample = rows.find((row) => value(row) != null);
    const type = info && !own.value ? info.type : typeof (sample && value(sample));
    return {
      name: own.name,
      title: own.title ?? titleOf(own.name, unit),
      unit: unit === "time" || unit === "ratio" ? "" : unit === "us" ? "µs" : unit,
      help: own.help ?? info?.help ?? "",
      value,
      cell: own.cell ?? ((row) => textOf(value(row), own.name, { ...info, unit })),
      wraps: own.wraps ?? false,
      hasValues: Boolean(own.value ?? info ?? (rows[0] && own.name in rows[0])),
      isNumeric: ["int", "real", "number", "bigint"].includes(type) && unit !== "time",
    };
  });
}

/** Made at the first sort, so that loading the page does not wait for it. */
let collator: Intl.Collator | undefined;

function compare(a: unknown, b: unknown): number {
  collator ??= new Intl.Collator("en", { numeric: true });
  if (typeof a === "string" && typeof b === "string") return collator.compare(a, b);
  if (typeof a === "object") return collator.compare(toJson(a), toJson(b));
  return (a as number) < (b as number) ? -1 : (a as number) > (b as number) ? 1 : 0;
}

/** Unknown values come last either way. */
export function sorted<Row>(
  rows: readonly Row[],
  by: FullColumn<Row>,
  isDescending: boolean,
): Row[] {
  return [...rows].sort((left, right) => {
    const [a, b] = [by.value(left), by.value(right)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return isDescending ? compare(b, a) : compare(a, b);
  });
}
