/** What is written on a cell, as far as its size in pixels allows. */
import { short, UNKNOWN, visible } from "../../format";
import { type Cell, type Figure, isModelled, type Side } from "./picture";

export const LEAST_FOR_NUMBER = 36;
export const LEAST_FOR_LINES = 64;

const LETTER = 5.7;
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact" });

/** Keeps the end, where operators differ. */
function fitted(text: string, letters: number): string {
  return text.length > letters ? `…${text.slice(1 - letters)}` : text;
}

function brief(figure: Figure, letters: number): string {
  if (figure === null) return UNKNOWN;
  if (typeof figure === "string") return fitted(visible(figure), letters + 1);
  if (short(figure).length <= letters) return short(figure);
  return Math.abs(figure) < 1 ? figure.toExponential(0) : COMPACT.format(figure);
}

/** A long name breaks before its number, as in hcom_allReduce__655_0_1 and all_reduce#41. */
function nameLines(name: string, letters: number): string[] {
  const parts = name.length > letters && /^(?:hcom_)?(.+?)(?:__|(?=#))(.+)$/.exec(name);
  return (parts ? parts.slice(1) : [name]).map((part) => fitted(visible(part), letters));
}

function changeLines(cell: Cell, baseline: Side, letters: number, hasRoom: boolean): string[] {
  const before = baseline.value;
  if (!cell.basis || !baseline.basis)
    return [cell.basis ? "new" : "gone", brief(cell.value ?? before, letters)];
  const [from, to] = [brief(before, letters - 2), brief(cell.value, letters - 2)];
  if (typeof (cell.value ?? before) === "string") return from === to ? [to] : [from, `→ ${to}`];
  const { difference } = cell;
  const sign = difference !== null && difference > 0 ? "+" : "";
  const change = difference === null ? "?" : sign + brief(difference, letters - sign.length);
  if (!hasRoom) return [change];
  return from.length + to.length + 3 > letters
    ? [change, from, `→ ${to}`]
    : [change, `${from} → ${to}`];
}

export function cellLabel(cell: Cell, size: number): string {
  const letters = Math.floor(size / LETTER) - 1;
  const hasRoom = size >= LEAST_FOR_LINES;
  if (cell.baseline) return changeLines(cell, cell.baseline, letters, hasRoom).join("\n");
  const mark = isModelled(cell) && typeof cell.value === "number" ? "~" : "";
  const figure = cell.value === null ? "?" : mark + brief(cell.value, letters - mark.length);
  return [figure, ...(hasRoom && cell.opName ? nameLines(cell.opName, letters) : [])].join("\n");
}
