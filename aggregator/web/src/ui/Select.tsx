import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { count, visible } from "../format";
import { Field } from "./controls";

export interface Option {
  value: string;
  /** By default, the value. */
  label?: string;
  /** Shown beside it, and searched too. */
  detail?: string;
}

interface Props {
  label: string;
  value: string | undefined;
  options: readonly Option[];
  /** "" stands for none. */
  onChange: (value: string) => void;
  /** The text for no value, such as "All steps". With it, that is the first option. */
  none?: string;
  /** Whether what was typed is a value too, though no option has it. */
  accepts?: (text: string) => boolean;
  /** For options that the server searches: told what is typed, and null when the list closes. */
  onSearch?: (text: string | null) => void;
  /** Told when the list opens and closes. */
  onToggle?: (isOpen: boolean) => void;
  /** A line under the options. */
  hint?: string;
  /** In pixels. */
  width?: number;
}

const MOST_SHOWN = 100;

const labelOf = (option: Option) => visible(option.label ?? option.value);

function matches(props: Props, typed: string): Option[] {
  const parts = typed.toLowerCase().split(/\s+/);
  const fits = (option: Option) => {
    const text = `${option.value} ${option.label ?? ""} ${option.detail ?? ""}`.toLowerCase();
    return parts.every((part) => text.includes(part));
  };
  if (!typed) return [...(props.none ? [{ value: "", label: props.none }] : []), ...props.options];
  const exact = props.options.find((option) => option.value === typed || option.label === typed);
  const rest = props.options.filter(
    (option) => option !== exact && (props.onSearch ?? fits(option)),
  );
  return exact ? [exact, ...rest] : props.accepts?.(typed) ? [{ value: typed }, ...rest] : rest;
}

/** A list to choose from, which typing narrows. */
export function Select(props: Props) {
  const id = useId();
  const list = useRef<HTMLUListElement>(null);
  const [typed, setTyped] = useState<string | null>(null);
  const [cursor, setCursor] = useState(0);
  const found = typed === null ? [] : matches(props, typed.trim());
  const shown = found.slice(0, MOST_SHOWN);
  const active = Math.min(cursor, shown.length - 1);
  const value = props.value ?? "";
  const chosen = props.options.find((option) => option.value === value);
  const text = chosen ? labelOf(chosen) : value ? visible(value) : (props.none ?? "");

  useLayoutEffect(() => {
    list.current?.children[active]?.scrollIntoView({ block: "nearest" });
  }, [active, typed]);

  const search = (next: string | null) => {
    setTyped(next);
    setCursor(
      next === ""
        ? Math.max(
            0,
            matches(props, "").findIndex((o) => o.value === value),
          )
        : 0,
    );
    props.onSearch?.(next);
    props.onToggle?.(next !== null);
  };
  const choose = (option: Option | undefined) => {
    if (!option) return;
    search(null);
    if (option.value !== value) props.onChange(option.value);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 }[event.key];
    if (typed === null && (move || event.key === "Enter")) search("");
    else if (move) setCursor(Math.max(0, Math.min(shown.length - 1, active + move)));
    else if (event.key === "Enter") choose(shown[active]);
    else if (event.key === "Escape" && typed !== null) search(null);
    else return;
    event.preventDefault();
  };

  // The choice is the placeholder, so that typing always begins a new search.
  return (
    <Field label={props.label}>
      <div class="select" style={{ width: `${props.width ?? 180}px` }}>
        <input
          role="combobox"
          aria-label={props.label}
          aria-autocomplete="list"
          aria-expanded={typed !== null}
          aria-controls={id}
          aria-activedescendant={active >= 0 ? `${id}-${active}` : undefined}
          autocomplete="off"
          spellcheck={false}
          title={text}
          placeholder={text || "Choose…"}
          value={typed ?? ""}
          onInput={(event) => search(event.currentTarget.value)}
          onClick={() => typed === null && search("")}
          onBlur={() => search(null)}
          onKeyDown={onKeyDown}
        />
        {typed !== null && (
          <div class="popup" onMouseDown={(event) => event.preventDefault()}>
            <ul ref={list} id={id} role="listbox" aria-label={props.label} tabIndex={-1}>
              {shown.map((option, index) => (
                <li
                  key={option.value}
                  id={`${id}-${index}`}
                  role="option"
                  aria-selected={index === active}
                  onClick={() => choose(option)}
                >
                  <span>{labelOf(option)}</span>
                  {option.detail && <small>{visible(option.detail)}</small>}
                </li>
              ))}
            </ul>
            {!found.length && !props.hint && <p class="hint">Nothing matches.</p>}
            {found.length > MOST_SHOWN && (
              <p class="hint">Type to search {count(found.length - MOST_SHOWN)} more.</p>
            )}
            {props.hint && <p class="hint">{props.hint}</p>}
          </div>
        )}
      </div>
    </Field>
  );
}
