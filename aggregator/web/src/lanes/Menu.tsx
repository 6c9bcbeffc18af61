import { useLayoutEffect, useRef } from "preact/hooks";

/** One that cannot be done now has nothing to run. */
export interface Action {
  text: string;
  run: (() => void) | null;
}

/** A menu at a point of the window. It takes the focus, and closes when it loses it. */
export function Menu(props: { x: number; y: number; actions: Action[]; onClose: () => void }) {
  const box = useRef<HTMLDivElement>(null);
  const enabled = () => [...box.current!.querySelectorAll<HTMLElement>("button:enabled")];

  useLayoutEffect(() => {
    const menu = box.current!;
    const room = document.documentElement.clientWidth;
    menu.style.left = `${Math.max(0, Math.min(props.x, room - menu.offsetWidth - 8))}px`;
    menu.style.top = `${Math.max(0, Math.min(props.y, innerHeight - menu.offsetHeight - 8))}px`;
    (enabled()[0] ?? menu).focus({ preventScroll: true });
  }, [props.x, props.y]);

  const onKeyDown = (event: KeyboardEvent) => {
    const items = enabled();
    const at = items.indexOf(event.target as HTMLElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (next !== undefined) items.at(next % items.length)?.focus();
    else if (event.key === "Escape" || event.key === "Tab") props.onClose();
    else return;
    event.preventDefault();
  };

  return (
    <div
      ref={box}
      class="menu"
      role="menu"
      tabIndex={-1}
      onKeyDown={onKeyDown}
      onMouseDown={(event) => event.preventDefault()}
      onContextMenu={(event) => event.preventDefault()}
      onFocusOut={(event) => {
        if (!box.current?.contains(event.relatedTarget as Node | null)) props.onClose();
      }}
    >
      {props.actions.map(({ text, run }) => (
        <button
          key={text}
          role="menuitem"
          disabled={!run}
          onClick={() => {
            props.onClose();
            run?.();
          }}
        >
          {text}
        </button>
      ))}
    </div>
  );
}
