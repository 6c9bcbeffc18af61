/** Dark and light. The colours are in styles/tokens.css, and charts read them from there. */
import { recall, save } from "./saved";
import { Store, useStore } from "./store";

export interface Theme {
  isDark: boolean;
  font: string;
  text: string;
  muted: string;
  line: string;
  surface: string;
  /** For cells and lanes that hold nothing. */
  sunken: string;
  accent: string;
  /** What is to blame. */
  bad: string;
  warn: string;
  good: string;
  /** Okabe and Ito's eight, which readers with any colour vision tell apart. */
  series: string[];
  /** A ninth, for what has no place among them. */
  other: string;
  /** From little to much (viridis). */
  sequential: string[];
  /** From nothing, close to the background, to much. */
  heat: string[];
  /** From less through none to more: blue to orange. */
  diverging: string[];
}

const system = matchMedia("(prefers-color-scheme: dark)");

function apply(isDark: boolean): Theme {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  const style = getComputedStyle(document.documentElement);
  const token = (name: string) => style.getPropertyValue(`--${name}`).trim();
  const list = (name: string) => token(name).split(/\s*,\s*/);
  return {
    isDark,
    font: token("font"),
    text: token("text"),
    muted: token("muted"),
    line: token("line"),
    surface: token("surface"),
    sunken: token("sunken"),
    accent: token("accent"),
    bad: token("bad"),
    warn: token("warn"),
    good: token("good"),
    series: list("series"),
    other: token("other"),
    sequential: list("sequential"),
    heat: list("heat"),
    diverging: list("diverging"),
  };
}

function preferred(): Theme {
  const chosen = recall("theme");
  return apply(chosen ? chosen === "dark" : system.matches);
}

const theme = new Store(preferred());
system.addEventListener("change", () => theme.set(preferred()));

/** A reader who comes back to the system's choice follows it again. */
export function toggleTheme(): void {
  const isDark = !theme.value.isDark;
  save("theme", isDark === system.matches ? null : isDark ? "dark" : "light");
  theme.set(apply(isDark));
}

export function useTheme(): Theme {
  return useStore(theme);
}
