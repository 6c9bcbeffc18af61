/** The figures of `durations` and `ops`, as a comparison shows them. */
import { type Joined, signed } from "../../ui/BothSides";
import type { Column } from "../../ui/Table";

export const FIGURES = [
  { name: "elapsed_ms", title: "Elapsed", unit: "ms" },
  { name: "transit_ms", title: "Transit", unit: "ms" },
  { name: "sync_ms", title: "Synchronization", unit: "ms" },
  { name: "wait_ms", title: "Wait", unit: "ms" },
  { name: "idle_ms", title: "Idle", unit: "ms" },
  { name: "sync_ratio", title: "Sync ratio", unit: "" },
  { name: "wait_ratio", title: "Wait ratio", unit: "" },
  { name: "sdma_gb_s", title: "SDMA bandwidth", unit: "GB/s" },
  { name: "rdma_gb_s", title: "RDMA bandwidth", unit: "GB/s" },
] as const;

export type Figure = (typeof FIGURES)[number];

export function numberIn(row: Joined, name: string): number | null {
  return row[name] == null ? null : Number(row[name]);
}

/** The column of a figure's change. */
export function change(name: string, title: string): Column<Joined> {
  return { name: `diff_${name}`, title, cell: (row) => signed(numberIn(row, `diff_${name}`)) };
}

/** A figure on both sides, and its change. */
export function inFull(name: string, title: string): Column<Joined>[] {
  return [
    { name: `baseline_${name}`, title: `Baseline ${title}` },
    { name, title: `Comparison ${title}` },
    change(name, "Change"),
  ];
}
