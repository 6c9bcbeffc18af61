import { count, UNKNOWN } from "../../format";

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 4,
  maximumSignificantDigits: 4,
});

/** "32 MiB", or in bytes if it is no whole number of a binary unit. */
export function size(bytes: number | null): string {
  if (bytes === null) return UNKNOWN;
  let [amount, unit] = [Number(bytes), 0];
  for (; amount > 0 && amount % 1024 === 0 && unit + 1 < UNITS.length; unit++) amount /= 1024;
  return `${count(amount)} ${UNITS[unit]}`;
}

/** Four digits, as in the report. */
export function seconds(value: number | null): string {
  return value === null ? UNKNOWN : DIGITS.format(value);
}

export function distinct<T>(values: readonly (T | null)[]): T[] {
  return [...new Set(values)].filter((value) => value !== null);
}

/** For a table's column of a size, and of a time. */
export function sizeColumn<Name extends string>(name: Name) {
  return {
    name,
    title: "Size",
    unit: "",
    cell: (row: Record<Name, number | null>) => size(row[name]),
  };
}

export function secondsColumn<Name extends string>(name: Name) {
  return { name, cell: (row: Record<Name, number | null>) => seconds(row[name]) };
}
