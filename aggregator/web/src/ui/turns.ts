/** What is in the window goes first. The rest follows once that is painted, or when scrolled to. */
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";

import { pending } from "../api/useView";
import { Store } from "../store";

/** How many parts wait for their turn. */
export const postponed = new Store(0);

/** Lets the reader's first gesture in before the parts that are out of sight. */
const REST_MS = 100;

/** One slow answer must not hold up the parts around it for longer. */
const PATIENCE_MS = 1000;

function isInSight(element: Element): boolean {
  const { top, bottom } = element.getBoundingClientRect();
  return top < innerHeight && bottom >= 0;
}

/** Returns what cancels it. */
function afterPaint(act: () => void): () => void {
  let timer: number | undefined;
  let frame = requestAnimationFrame(() => {
    frame = requestAnimationFrame(() => (timer = setTimeout(act, REST_MS)));
  });
  return () => {
    cancelAnimationFrame(frame);
    clearTimeout(timer);
  };
}

/** Answers on their way may yet change the element or push it out of sight, so it waits for them. */
function awaitTurn(element: Element, start: () => void): () => void {
  let [isWaiting, isPatient] = [true, true];
  let cancelRest: (() => void) | undefined;
  const stop = () => {
    if (!isWaiting) return;
    isWaiting = false;
    cancelRest?.();
    clearTimeout(timer);
    observer.disconnect();
    unsubscribe();
    postponed.set(postponed.value - 1);
  };
  const go = () => {
    start();
    stop();
  };
  const look = () => {
    if (!isWaiting) return;
    cancelRest?.();
    if (pending.value && isPatient) return;
    if (isInSight(element)) go();
    else if (!pending.value) cancelRest = afterPaint(go);
  };
  // By then the page is laid out anew, and has asked its next questions.
  const lookSoon = () => queueMicrotask(look);
  const timer = setTimeout(() => {
    isPatient = false;
    look();
  }, PATIENCE_MS);
  const observer = new IntersectionObserver(look);
  observer.observe(element);
  const unsubscribe = pending.subscribe(lookSoon);
  postponed.set(postponed.value + 1);
  lookSoon();
  return stop;
}

/** Calls `start` once, when it is the element's turn. */
export function useTurn(element: { current: Element | null }, start: () => void): void {
  useLayoutEffect(() => awaitTurn(element.current!, start), [element, start]);
}

/** For a panel that asks only in its turn: the ref of an element where its content begins. */
export function useIsDue() {
  const place = useRef<HTMLDivElement>(null);
  const [isDue, setDue] = useState(false);
  const start = useCallback(() => setDue(true), []);
  useTurn(place, start);
  return [isDue, place] as const;
}
