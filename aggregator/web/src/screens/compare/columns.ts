/** Columns for the rows of a view with a baseline. */
import { type Joined, signed } from "../../ui/BothSides";
import type { Column } from "../../ui/Table";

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
