import { toJson } from "../api/json";
import { visible } from "../format";

/** Browsers offer the clipboard's API only over HTTPS and on localhost. */
function copyByCommand(text: string): boolean {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isDone = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isDone;
}

/** Resolves to whether the browser allowed it. */
export async function copyText(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return copyByCommand(text);
  }
}

/** A spreadsheet keeps 15 digits of a number. */
const LONG_NUMBER = /^\d{16,}$/;
const FORMULA = /^\s*[=+\-@]/;

function cellOf(value: unknown): string {
  if (value == null) return "";
  if (typeof value === "number") return String(value);
  const text = visible(typeof value === "string" ? value : toJson(value)).replace(/[\t\n]/g, " ");
  // A leading quote would be taken off, and could hide a formula.
  return FORMULA.test(text) || LONG_NUMBER.test(text) || text[0] === '"' ? `'${text}` : text;
}

/** Lines of tab-separated cells. Numbers are unrounded, and no text can become a formula. */
export function spreadsheetText(lines: readonly (readonly unknown[])[]): string {
  return lines.map((cells) => `${cells.map(cellOf).join("\t")}\n`).join("");
}
