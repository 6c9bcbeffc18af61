import { type Int, toJson, type Value } from "../../api/json";
import { useView } from "../../api/useView";
import { real, visible, words } from "../../format";
import type { Action } from "../../lanes/Menu";
import { exactMs, type Spot } from "../../lanes/model";
import { ActionButtons, elapsedText } from "../../lanes/parts";
import type { Patch } from "../../router";
import { Facts } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";

interface Slice {
  name: string;
  start_ns: Int;
  end_ns: Int;
  started_at: Int;
  fields: Record<string, Value>;
}

/** A bar has only the start of a long name. */
const UNCUT_LETTERS = 60;

const UNITS = [
  ["_us", "µs"],
  ["_gb_s", "GB/s"],
] as const;

function textOf(value: Value): string {
  if (typeof value === "string") return visible(value);
  if (Array.isArray(value)) return value.map(textOf).join("; ");
  if (value === null || typeof value !== "object") return toJson(value);
  return Object.entries(value)
    .map((field) => factOf(field).join(" "))
    .join(", ");
}

function factOf([name, value]: [string, Value]): [string, string] {
  const [ending, unit] = UNITS.find(([each]) => name.endsWith(each)) ?? ["", ""];
  const title = words(name.slice(0, name.length - ending.length)).replace(/ id$/, " ID");
  const shown = unit === "GB/s" && typeof value === "number" ? real(value) : textOf(value);
  return [title, `${shown} ${unit}`.trim()];
}

/** Every field that the source gave for the selected slice. */
export function Details(props: { params: Patch; spot: Spot; actions: Action[] }) {
  const { lane, bar } = props.spot;
  const window = `${bar.start_ns}:${bar.start_ns + 1}`;
  const answer = useView<Slice>("lanes", { ...props.params, lane: lane.lane, window });
  const isIt = (slice: Slice) =>
    slice.name.startsWith(bar.name.slice(0, UNCUT_LETTERS)) &&
    slice.start_ns === bar.start_ns &&
    slice.end_ns === bar.end_ns &&
    (bar.seq === undefined || (slice.fields.seq === bar.seq && slice.fields.peer === bar.peer));
  const facts = (slice: Slice | undefined): [string, string | undefined][] => [
    ["Title", visible(slice?.name ?? bar.name)],
    ["Track", visible(lane.title)],
    ["Start", exactMs(bar.start_ns)],
    ["Wall duration", elapsedText(bar)],
    // Nothing nests in a slice.
    ["Self time", elapsedText(bar)],
    ["On its own clock", slice && `${slice.started_at} ns`],
    ...Object.entries(slice?.fields ?? {})
      .filter(([name]) => name !== "elapsed_us")
      .map(factOf),
  ];
  return (
    <Panel title="Selection" actions={<ActionButtons actions={props.actions} />}>
      <Loaded answer={answer} hideNotes>
        {(slices) => (
          <div class="slice-facts">
            <Facts facts={facts(slices.find(isIt))} />
          </div>
        )}
      </Loaded>
    </Panel>
  );
}
