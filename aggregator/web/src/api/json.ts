/** JSON in which integers keep every digit. */

/** An integer that may pass 2^53, such as a time in nanoseconds. It is a bigint if it does. */
export type Int = number | bigint;

export type Value = null | Int | string | Value[] | { [key: string]: Value };

const MAY_HAVE_LONG = /[:,[]-?\d{16}/;
/** A quote after a letter ends a string, so these digits lie outside all strings. */
const LONG_FIELD = /(\w":)(-?\d{16,})(?![\d.eE])/g;
const STRING_OR_LONG = /"[^"\\]*(?:\\.[^"\\]*)*"|([:,[])(-?\d{16,})(?![\d.eE])/g;

/** The server's texts end at a NUL, so none can begin with this mark. */
const MARK = "\0";

function restore(value: unknown): unknown {
  if (typeof value === "string" && value[0] === MARK) {
    const digits = value.slice(1);
    return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
  }
  if (Array.isArray(value)) return value.map(restore);
  if (typeof value === "object" && value !== null) {
    const fields = value as Record<string, unknown>;
    for (const key in fields) {
      const field = fields[key];
      if (typeof field === "object" || (typeof field === "string" && field[0] === MARK))
        fields[key] = restore(field);
    }
  }
  return value;
}

export function parseJson(text: string): unknown {
  if (!MAY_HAVE_LONG.test(text)) return JSON.parse(text);
  let marked = text.replace(LONG_FIELD, '$1"\\u0000$2"');
  // Only a slower pass over every string tells whether any others are numbers.
  if (MAY_HAVE_LONG.test(marked)) {
    marked = marked.replace(STRING_OR_LONG, (whole, before: string, digits?: string) =>
      digits ? `${before}"\\u0000${digits}"` : whole,
    );
  }
  return restore(JSON.parse(marked));
}

export function toJson(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map(toJson).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const fields = Object.entries(value).map(([key, field]) => `${toJson(key)}:${toJson(field)}`);
  return `{${fields.join(",")}}`;
}
