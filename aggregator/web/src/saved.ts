/** What the browser keeps for a reader. A browser may refuse that, and then nothing is kept. */

type Place = "localStorage" | "sessionStorage";

/** Aggregators behind one proxy share an origin, so the path tells them apart. */
const keyOf = (name: string) => `commwatch:${location.pathname}:${name}`;

export function recall(name: string, place: Place = "localStorage"): string | null {
  try {
    return window[place].getItem(keyOf(name));
  } catch {
    return null;
  }
}

export function save(name: string, value: string | null, place: Place = "localStorage"): void {
  try {
    if (value === null) window[place].removeItem(keyOf(name));
    else window[place].setItem(keyOf(name), value);
  } catch {
    // It then lasts until the page is loaded again.
  }
}
