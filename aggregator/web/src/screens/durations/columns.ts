/** The figures into which an operation's time is split, as every table and chart names them. */
import { real } from "../../format";

export interface Split {
  elapsed_ms: number | null;
  transit_ms: number | null;
  sync_ms: number | null;
  wait_ms: number | null;
  idle_ms: number | null;
  sync_ratio: number | null;
  wait_ratio: number | null;
  sdma_gb_s: number | null;
  rdma_gb_s: number | null;
}

export interface DurationRow extends Split {
  rank: number;
  basis: string | null;
}

export interface Figure {
  name: keyof Split;
  title: string;
  unit: string;
  /** Its place in the theme's series. */
  colour: number;
}

export const FIGURES: readonly Figure[] = [
  { name: "elapsed_ms", title: "Elapsed", unit: "ms", colour: 4 },
  { name: "transit_ms", title: "Transit", unit: "ms", colour: 0 },
  { name: "sync_ms", title: "Synchronization", unit: "ms", colour: 3 },
  { name: "wait_ms", title: "Wait", unit: "ms", colour: 1 },
  { name: "sync_ratio", title: "Sync ratio", unit: "", colour: 3 },
  { name: "wait_ratio", title: "Wait ratio", unit: "", colour: 2 },
  { name: "idle_ms", title: "Idle", unit: "ms", colour: 7 },
  { name: "sdma_gb_s", title: "SDMA", unit: "GB/s", colour: 0 },
  { name: "rdma_gb_s", title: "RDMA", unit: "GB/s", colour: 1 },
];

/** Columns of reals by name, with title and unit, for rows that lie inside a cell of a view. */
export function realColumns<Name extends string>(titles: Record<Name, [string, string]>) {
  return (Object.keys(titles) as Name[]).map((name) => ({
    name,
    title: titles[name][0],
    unit: titles[name][1],
    cell: (row: Record<Name, number | null>) => real(row[name]),
  }));
}
