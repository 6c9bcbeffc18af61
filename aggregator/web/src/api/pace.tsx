/** How often the parts of a screen about one job ask again. */
import { type ComponentChildren, createContext } from "preact";
import { useContext, useMemo } from "preact/hooks";

import type { Patch } from "../router";
import { useView } from "./useView";

const LIVE_EVERY_MS = 4000;

/** Files and late data may still come, and the job may be started again. */
const QUIET_EVERY_MS = 20_000;

export const isLive = ({ state }: { state: string }) => state === "running" || state === "stalled";

const Pace = createContext({ runs: false, refreshMs: 0 });

export const usePace = () => useContext(Pace);

/** Sets the pace by the state of the attempt that `scope` names. */
export function Paced({ scope, children }: { scope: Patch; children: ComponentChildren }) {
  const attempt = useView<{ state: string }>("attempts", scope, LIVE_EVERY_MS).data?.rows.at(-1);
  const runs = Boolean(attempt && isLive(attempt));
  const refreshMs = runs || !attempt ? LIVE_EVERY_MS : QUIET_EVERY_MS;
  const pace = useMemo(() => ({ runs, refreshMs }), [runs, refreshMs]);
  return <Pace.Provider value={pace}>{children}</Pace.Provider>;
}
