/** Each side's operators over time, and the one that is selected beside its partner. */
import { useView } from "../../api/useView";
import { visible } from "../../format";
import type { Bar } from "../../lanes/model";
import { type Patch, setParams, useParams } from "../../router";
import { BothSides, type Joined } from "../../ui/BothSides";
import { Later } from "../../ui/Later";
import { Panel } from "../../ui/Panel";
import { Loaded, State } from "../../ui/State";
import { FIGURES } from "../durations/columns";
import { Thumbnail } from "../durations/Thumbnail";
import { usePairs } from "./pairs";
import { type Sides, toScope } from "./sides";
import { TooMany } from "./TooMany";

type SideName = keyof Sides;

interface GroupPair {
  group: string | null;
  baseline_group: string | null;
}

/** The selected operator is in the address under these names, after "call.". */
const CALL = ["side", "rank", "group", "type", "seq", "peer"] as const;

type Call = Partial<Record<(typeof CALL)[number], string>>;

export const NO_CALL: Patch = {
  ...Object.fromEntries(CALL.map((name) => [`call.${name}`, null])),
  "baseline.pick": null,
  "comparison.pick": null,
};

const LABELS = [
  { name: "name", title: "Operator" },
  { name: "step", title: "Step" },
  { name: "bytes", title: "Size", unit: "B" },
  { name: "algorithm", title: "Algorithm" },
  { name: "waited_for", title: "Waited for rank" },
  { name: "basis", title: "Basis" },
];

function select(side: SideName, bar: (Bar & { rank: number }) | null): void {
  const call = bar && !bar.merged ? { ...bar, side } : null;
  const named = CALL.map((name) => [`call.${name}`, call?.[name]] as const);
  const other = side === "baseline" ? "comparison" : "baseline";
  // The thumbnail has just made its own entry in the history.
  setParams({ ...Object.fromEntries(named), [`${other}.pick`]: null }, { replace: true });
}

function Pair({ scope, call }: { scope: Patch; call: Call }) {
  const prefix = call.side === "baseline" ? "baseline_" : "";
  const ofRank = { ...scope, rank: call.rank };
  // A comparison knows a group by its id in the job, if it is there.
  const groups = useView<GroupPair>("groups", prefix ? ofRank : null);
  const partner = groups.data?.rows.find((pair) => pair.baseline_group === call.group)?.group;
  const question = { ...ofRank, group: partner ?? call.group, op: call.type };
  const { calls, operators } = usePairs(groups.loading ? null : question);
  const isIt = (row: Joined) =>
    String(row[`${prefix}seq`]) === call.seq &&
    (call.peer === undefined || String(row[`${prefix}peer`]) === call.peer);
  const both = (row: Joined | undefined) =>
    row ? (
      <div class="columns compare-call">
        <BothSides label="The operator on both sides" row={row} figures={LABELS} />
        <BothSides label="Its times on both sides" row={row} figures={FIGURES} />
      </div>
    ) : (
      <State kind="empty" title="It is not in these steps">
        Select another operator above.
      </State>
    );
  return (
    <Panel
      title="Selected operator"
      hint={`On rank ${visible(call.rank ?? "")}, beside the one at the same place among its group's of this type.`}
      actions={<button onClick={() => setParams(NO_CALL)}>Close</button>}
    >
      {operators ? (
        <Loaded answer={operators} hideNotes>
          {(rows) => both(rows.find(isIt))}
        </Loaded>
      ) : (
        <TooMany calls={calls} />
      )}
    </Panel>
  );
}

export function Thumbnails({ sides }: { sides: Sides }) {
  const params = useParams();
  const { group, op } = params;
  const scope = toScope(sides);
  const call: Call = Object.fromEntries(CALL.map((name) => [name, params[`call.${name}`]]));
  const pairing = useView<GroupPair>("groups", group ? { ...scope, group } : null);
  const pair = pairing.data?.rows[0];
  if (group && !pair) return null;
  const drawn = (side: SideName, title: string, id: string | null | undefined) =>
    id === null ? (
      <Panel title={title}>
        <State kind="empty" title="This side has no such group">
          Choose another group, or all.
        </State>
      </Panel>
    ) : (
      <Later title={title}>
        <Thumbnail
          title={title}
          hint="Select an operator to see it on both sides. Each has its own time scale."
          prefix={`${side}.`}
          params={{ ...sides[side], group: id, op }}
          onSelect={(bar) => select(side, bar)}
        />
      </Later>
    );
  return (
    <>
      <div class="columns">
        {drawn("baseline", "Baseline", pair?.baseline_group)}
        {drawn("comparison", "Comparison", pair?.group)}
      </div>
      {call.rank && <Pair scope={scope} call={call} />}
    </>
  );
}
