/**
 * The address holds the whole state, as `#/SCREEN?NAME=VALUE&...`. It is in the fragment so that
 * the page works under any path.
 */
import { Store, useStore } from "./store";

export type Params = Readonly<Record<string, string | undefined>>;

/** Null, undefined, false and "" leave a name out. */
export type Patch = Readonly<Record<string, string | number | bigint | boolean | null | undefined>>;

export interface Route {
  screen: string;
  params: Params;
}

export interface How {
  /** Leaves no entry in the history: for typing, dragging and zooming. */
  replace?: boolean;
}

/** These stay when a reader goes to another screen. */
const CARRIED = ["job", "attempt", "step"];

/** Browsers refuse more than a few changes of address a second. */
const REPLACE_EVERY_MS = 350;

function parse(hash: string): Route {
  const [, screen = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { screen, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function toQuery(values: Patch): string {
  // Steps and operations stay legible in a chat.
  const encode = (text: string) => encodeURIComponent(text).replaceAll("%3A", ":");
  return Object.entries(values)
    .filter(([, value]) => value != null && value !== false && value !== "")
    .map(([name, value]) => `${encode(name)}=${encode(String(value))}`)
    .join("&");
}

function hashOf(screen: string, values: Patch): string {
  const query = toQuery(values);
  return `#/${screen}${query && "?"}${query}`;
}

export const route = new Store(parse(location.hash));

let unwritten: string | null = null;
let pause: number | undefined;

function writeLater(): void {
  pause = undefined;
  if (unwritten === null) return;
  history.replaceState(null, "", unwritten);
  unwritten = null;
  pause = setTimeout(writeLater, REPLACE_EVERY_MS);
}

window.addEventListener("hashchange", () => {
  unwritten = null;
  route.set(parse(location.hash));
});

export function go(hash: string, how: How = {}): void {
  if (hash === (unwritten ?? location.hash)) return;
  if (how.replace) {
    unwritten = hash;
    if (pause === undefined) writeLater();
  } else {
    if (unwritten !== null) history.replaceState(null, "", unwritten);
    unwritten = null;
    history.pushState(null, "", hash);
  }
  route.set(parse(hash));
}

/** The whole address of what is on screen. */
export function currentLink(): string {
  return new URL(unwritten ?? location.hash, location.href).href;
}

/** The address of a screen, with the job, attempt and step that are shown, unless the job changes. */
export function href(screen: string, patch: Patch = {}): string {
  const { params } = route.value;
  const isSameJob = !("job" in patch) || patch.job === params.job;
  const carried = isSameJob ? CARRIED.map((name) => [name, params[name]] as const) : [];
  return hashOf(screen, { ...Object.fromEntries(carried), ...patch });
}

export function navigate(screen: string, patch: Patch = {}): void {
  go(href(screen, patch));
}

/** Changes some parameters of this screen, and keeps the rest. */
export function setParams(patch: Patch, how?: How): void {
  go(hashOf(route.value.screen, { ...route.value.params, ...patch }), how);
}

export function useParams(): Params {
  return useStore(route).params;
}

/** A parameter that takes one of some words. The first is the default, which the address omits. */
export function useChoice<const T extends string>(
  name: string,
  words: readonly [T, ...T[]],
): [T, (word: T) => void] {
  const given = useParams()[name];
  return [
    words.find((word) => word === given) ?? words[0],
    (word) => setParams({ [name]: word === words[0] ? null : word }),
  ];
}
