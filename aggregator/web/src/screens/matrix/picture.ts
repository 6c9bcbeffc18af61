/** The rows of the view `heat-map`, as two axes and a list of cells. */
import { plural, quantity, UNKNOWN, visible } from "../../format";

export const VALUES = ["bandwidth", "size", "time", "transport"] as const;
export type ValueName = (typeof VALUES)[number];

export const VALUE_TEXTS: Record<ValueName, { title: string; unit: string }> = {
  bandwidth: { title: "Bandwidth", unit: "GB/s" },
  size: { title: "Size", unit: "MB" },
  time: { title: "Time", unit: "ms" },
  transport: { title: "Transport", unit: "" },
};

/** Text for the transport. */
export type Figure = number | string | null;

export interface Line {
  axis: "src" | "dst";
  ranks: string;
  rank_count: number;
  host: string | null;
  last_host: string | null;
  to: number[] | null;
  value: Figure[] | null;
  baseline_value: Figure[] | null;
  diff_value: (number | null)[] | null;
  basis: (string | null)[] | null;
  baseline_basis: (string | null)[] | null;
  op_name: (string | null)[] | null;
  baseline_op_name: (string | null)[] | null;
  slight: (0 | 1)[] | null;
}

export interface Side {
  value: Figure;
  /** Null if this side has no such cell. */
  basis: string | null;
  opName: string | null;
}

export interface Cell extends Side {
  x: number;
  y: number;
  src: Line;
  dst: Line;
  baseline: Side | null;
  difference: number | null;
  /** Its figure is the bandwidth of so few bytes that it says nothing of the link. */
  isSlight: boolean;
}

export interface Picture {
  value: ValueName;
  isCompared: boolean;
  senders: Line[];
  receivers: Line[];
  /** By sender, and then by receiver. */
  cells: Cell[];
}

export function pictureOf(rows: readonly Line[], value: ValueName, isCompared: boolean): Picture {
  const senders = rows.filter((row) => row.axis === "src");
  const receivers = rows.filter((row) => row.axis === "dst");
  const cells = senders.flatMap((src, x) =>
    (src.to ?? []).map((y, at) => ({
      x,
      y,
      src,
      dst: receivers[y]!,
      value: src.value?.[at] ?? null,
      basis: src.basis?.[at] ?? null,
      opName: src.op_name?.[at] ?? null,
      baseline: src.baseline_value && {
        value: src.baseline_value[at] ?? null,
        basis: src.baseline_basis?.[at] ?? null,
        opName: src.baseline_op_name?.[at] ?? null,
      },
      difference: src.diff_value?.[at] ?? null,
      isSlight: value === "bandwidth" && !isCompared && src.slight?.[at] === 1,
    })),
  );
  return { value, isCompared, senders, receivers, cells };
}

export function isModelled(cell: Cell): boolean {
  return cell.basis === "modelled" || cell.baseline?.basis === "modelled";
}

/** Whether it sums the links of several ranks, and so can be opened. */
export function isFolded(cell: Cell): boolean {
  return cell.src.rank_count > 1 || cell.dst.rank_count > 1;
}

/** The number that its colour stands for. */
export function numberOf(cell: Cell): number | null {
  return cell.baseline ? cell.difference : typeof cell.value === "number" ? cell.value : null;
}

/** The cell that an arrow key leads to. Up and Down go on into the next column, so reach all. */
export function neighbour(cells: readonly Cell[], at: number, right: number, down: number): number {
  const from = cells[at];
  if (!from || down) return at + down;
  let next = at;
  while (cells[next]?.x === from.x) next += right;
  const column = cells[next]?.x;
  const distance = (index: number) => Math.abs(cells[index]!.y - from.y);
  while (column != null && cells[next + right]?.x === column) {
    if (distance(next + right) >= distance(next)) break;
    next += right;
  }
  return next;
}

export function ranksText(ranks: string): string {
  return ranks.replaceAll(":", "–").replaceAll(",", ", ");
}

/** Whether an axis goes by hosts' names. Parts of one host go by their ranks. */
export function namesHosts(lines: readonly Line[]): boolean {
  const hosts = lines.flatMap((line) => line.host ?? []);
  return (
    hosts.length > 0 &&
    new Set(hosts).size === hosts.length &&
    lines.some((line) => line.rank_count > 1)
  );
}

function hostsText(line: Line): string | null {
  if (line.host === null) return null;
  return visible(line.last_host === null ? line.host : `${line.host} … ${line.last_host}`);
}

/** Such as "rank 3", "node-1" or "ranks 0–7". */
export function lineName(line: Line): string {
  if (line.rank_count === 1) return `rank ${line.ranks}`;
  return hostsText(line) ?? `ranks ${ranksText(line.ranks)}`;
}

/** What `lineName` leaves unsaid, or null. */
export function lineDetail(line: Line): string | null {
  if (line.rank_count === 1 || line.host === null) return hostsText(line);
  return line.ranks.length > 40
    ? plural(line.rank_count, "rank")
    : `ranks ${ranksText(line.ranks)}`;
}

/** How the address names the cell between two ranks. */
export function cellKey(src: string, dst: string): string {
  return `${src}-${dst}`;
}

export function cellName(cell: Cell): string {
  return `${lineName(cell.src)} → ${lineName(cell.dst)}`;
}

export function figureText(figure: Figure, value: ValueName): string {
  if (typeof figure === "string") return visible(figure);
  return figure === null ? UNKNOWN : quantity(figure, VALUE_TEXTS[value].unit);
}
