/** Requests to /api/v1/. Screens use them through `useView`. */
import { type Patch, toQuery } from "../router";
import { parseJson } from "./json";
import { isDown, refusal, token } from "./session";

/** A column as its view declares it. */
export interface ColumnInfo {
  name: string;
  type: "int" | "real" | "text" | "list" | "object";
  unit: string;
  help: string;
  wide: 0 | 1;
}

export interface ViewData<Row> {
  rows: Row[];
  columns: ColumnInfo[];
  notes: string[];
}

export class ApiError extends Error {
  /** `status` is HTTP's, or 0 if the aggregator was not reached. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether the same request may well succeed later. */
  get isPassing(): boolean {
    return this.status === 0 || this.status === 503;
  }
}

export function viewPath(view: string, params: Patch): string {
  return `api/v1/${view}?${toQuery(params)}`;
}

function unreached(why: string): ApiError {
  isDown.set(true);
  return new ApiError(0, why);
}

/** Null for what a proxy has written. */
function reasonIn(body: string): string | null {
  try {
    const { error } = JSON.parse(body) as { error?: unknown };
    return typeof error === "string" ? error : null;
  } catch {
    return null;
  }
}

async function failureOf(response: Response): Promise<ApiError> {
  const { status } = response;
  const own = reasonIn(await response.text());
  const message = own ?? `a proxy answered with status ${status}`;
  if (status === 401 || status === 403) refusal.set({ status, message });
  else if (own === null) return unreached(message);
  isDown.set(false);
  return new ApiError(status, message);
}

async function request<T>(
  path: string,
  read: (response: Response) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  // The first header keeps the browser from asking for a password in a dialog of its own.
  const headers = new Headers({ "X-Requested-With": "commwatch" });
  if (token.value) headers.set("Authorization", `Bearer ${token.value}`);
  try {
    const response = await fetch(path, { headers, signal });
    if (!response.ok) throw await failureOf(response);
    const body = await read(response);
    isDown.set(false);
    return body;
  } catch (error) {
    if (error instanceof ApiError || signal?.aborted) throw error;
    throw unreached(error instanceof SyntaxError ? "something else answered" : "no connection");
  }
}

/** What asks one question. An answer that has not changed is the same object, and is not redrawn. */
export function asker<Row>(path: string, signal?: AbortSignal): () => Promise<ViewData<Row>> {
  let last: { text: string; data: ViewData<Row> } | undefined;
  const read = async (response: Response) => {
    const text = await response.text();
    if (text !== last?.text) last = { text, data: parseJson(text) as ViewData<Row> };
    return last.data;
  };
  return () => request(`${path}&envelope`, read, signal);
}

/** One answer, for what a gesture needs once. Rejects with an ApiError. */
export function fetchView<Row>(view: string, params: Patch): Promise<ViewData<Row>> {
  return asker<Row>(viewPath(view, params))();
}

export function saveFile(content: Blob, fileName: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Saves a view's answer as a file. A plain link could not carry the token. */
export async function download(view: string, params: Patch, fileName: string): Promise<void> {
  saveFile(await request(viewPath(view, params), (response) => response.blob()), fileName);
}
