/** JSON in which integers keep every digit. */

/** An integer that may pass 2^53, such as a time in nanoseconds. It is a bigint if it does. */
export type Int = number | bigint;

export type Value = null | Int | string | Value[] | { [key: string]: Value };

const MAY_HAVE_LONG = /[:,[]-?\d{16}/;
const STRING_OR_LONG = /"[^"\\]*(?:\\.[^"\\]*)*"|([:,[])(-?\d{16,})(?![\d.eE])/g;

/** The server's texts end at a NUL, so none can begin with this mark. */
const MARK = "\0";

function restore(value: unknown): unknown {
  if (typeof value === "string") return value[0] === MARK ? BigInt(value.slice(1)) : value;
  if (typeof value === "object" && value !== null) {
    const fields = value as Record<string, unknown>;
    for (const key in fields) fields[key] = restore(fields[key]);
  }
  return value;
}

export function parseJson(text: string): unknown {
  if (!MAY_HAVE_LONG.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_LONG, (whole, before: string, digits?: string) =>
    digits && !Number.isSafeInteger(Number(digits)) ? `${before}"\\u0000${digits}"` : whole,
  );
  return restore(JSON.parse(marked));
}

export function toJson(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map(toJson).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const fields = Object.entries(value).map(([key, field]) => `${toJson(key)}:${toJson(field)}`);
  return `{${fields.join(",")}}`;
}
