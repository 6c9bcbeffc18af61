/** The controls of a matrix. Each keeps its value in the address, under the name of the CLI's flag. */
import { useLayoutEffect, useRef } from "preact/hooks";

import { type Patch, setParams, useChoice, useParams } from "../../router";
import { Checkbox, Field, Segments } from "../../ui/controls";
import { GroupPicker, OpPicker } from "../../ui/FilterPickers";
import { Select } from "../../ui/Select";
import { VALUE_TEXTS, type ValueName, VALUES } from "./picture";

export const FOLDS = ["auto", "host", "rank"] as const;

const PICKS = [
  { value: "top1", label: "Top 1", detail: "each cell's fastest operator" },
  { value: "top2", label: "Top 2" },
  { value: "top3", label: "Top 3" },
  { value: "middle", label: "Middle", detail: "the median by bandwidth" },
  { value: "bottom3", label: "Bottom 3" },
  { value: "bottom2", label: "Bottom 2" },
  { value: "bottom1", label: "Bottom 1", detail: "the slowest" },
];

/** What no longer holds when the matrix has other lines. */
export const WHOLE: Patch = { src: null, dst: null, cell: null, "links.page": null };

export function Filters({ scope }: { scope: Patch }) {
  const { group, op, pick, inner } = useParams();
  const [value] = useChoice("value", VALUES);
  const [fold] = useChoice("by", FOLDS);
  // A range is in the unit of the value that it was set for.
  const show = (next: ValueName) =>
    setParams({ value: next !== VALUES[0] && next, min: null, max: null });
  return (
    <div class="toolbar matrix-filters">
      <GroupPicker
        params={scope}
        value={group}
        onChange={(id) => setParams({ group: id, ...WHOLE })}
      />
      <OpPicker
        params={{ ...scope, group }}
        value={op}
        onChange={(name) => setParams({ op: name })}
      />
      <Select
        label="Pick"
        none="Total"
        width={116}
        value={pick}
        options={PICKS}
        accepts={(text) => /^(top|bottom)[1-9]\d*$/.test(text)}
        hint="Or type any place, such as top10."
        onChange={(place) => setParams({ pick: place })}
      />
      <Field label="Show">
        <Segments
          label="Show"
          value={value}
          options={VALUES.map((name) => [name, VALUE_TEXTS[name].title] as const)}
          onChange={show}
        />
      </Field>
      <Field label="Lines">
        <Segments
          label="Lines"
          value={fold}
          options={[
            ["auto", "Auto"],
            ["host", "Hosts"],
            ["rank", "Ranks"],
          ]}
          onChange={(next) => setParams({ by: next !== "auto" && next, cell: null })}
        />
      </Field>
      <Checkbox
        label="Inner traffic"
        value={inner === "true"}
        onChange={(on) => setParams({ inner: on })}
      />
    </div>
  );
}

/** Two parameters that are typed together, and take effect when they are confirmed. */
function Pair(props: {
  label: string;
  unit?: string;
  between: string;
  inputs: readonly (readonly [name: string, label: string, placeholder: string])[];
  input: { type?: "number"; step?: "any"; pattern?: string; title?: string };
  onSubmit: (patch: Patch) => void;
}) {
  const params = useParams();
  const names = props.inputs.map(([name]) => name);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const typed = new FormData(event.currentTarget as HTMLFormElement);
    const read = (name: string) => (typed.get(name) as string).replaceAll(" ", "");
    props.onSubmit(Object.fromEntries(names.map((name) => [name, read(name)])));
  };
  const clear = () => props.onSubmit(Object.fromEntries(names.map((name) => [name, null])));
  const [first, second] = props.inputs.map(([name, label, placeholder]) => (
    <TypedInput key={name} {...{ name, placeholder, ...props.input }} label={label} />
  ));
  return (
    <form class="matrix-pair" aria-label={props.label} onSubmit={submit}>
      <h3>
        {props.label} <small>{props.unit}</small>
        {names.some((name) => params[name]) && (
          <button type="button" class="link" onClick={clear}>
            Clear
          </button>
        )}
      </h3>
      <div>
        {first}
        <span aria-hidden="true">{props.between}</span>
        {second}
        <button>Confirm</button>
      </div>
    </form>
  );
}

/** Follows the address when that changes, and otherwise keeps what is being typed. */
function TypedInput({ label, ...input }: { name: string; label: string; placeholder: string }) {
  const given = useParams()[input.name] ?? "";
  const box = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => void (box.current!.value = given), [given]);
  return <input ref={box} aria-label={label} autocomplete="off" {...input} />;
}

export function VisibleRange(props: { value: ValueName; isCompared: boolean }) {
  const { unit } = VALUE_TEXTS[props.value];
  if (!unit) return null;
  const submit = ({ min, max }: Patch) =>
    setParams(min && max && Number(min) > Number(max) ? { min: max, max: min } : { min, max });
  return (
    <Pair
      label="Visible range"
      unit={props.isCompared ? `${unit}, of the change` : unit}
      between="to"
      inputs={[
        ["min", "Least", "least"],
        ["max", "Most", "most"],
      ]}
      input={{ type: "number", step: "any" }}
      onSubmit={submit}
    />
  );
}

export function RankRange() {
  return (
    <Pair
      label="Ranks"
      between="→"
      inputs={[
        ["src", "Sources", "sources"],
        ["dst", "Destinations", "destinations"],
      ]}
      input={{
        pattern: String.raw`\s*\d+(:\d+)?(\s*,\s*\d+(:\d+)?)*\s*`,
        title: "Ranks and ranges of them, such as 0:7,16",
      }}
      onSubmit={(ranks) => setParams({ ...WHOLE, ...ranks })}
    />
  );
}
