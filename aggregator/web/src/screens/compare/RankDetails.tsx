/** One rank on both sides: its figures, then its types of operator, then the operators themselves. */
import type { Answer } from "../../api/useView";
import { visible } from "../../format";
import { type Patch, setParams, useParams } from "../../router";
import { BothSides, type Joined } from "../../ui/BothSides";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { FIGURES } from "../durations/columns";
import { change, inFull } from "./columns";
import type { Pairs } from "./pairs";
import { TooMany } from "./TooMany";

export const NO_RANK: Patch = { rank: null, type: null, "types.page": null, "pairs.page": null };

function Types(props: { data: { rows: Joined[] }; chosen: string | undefined }) {
  const toggle = (row: Joined) => (
    <button
      class="link"
      aria-pressed={row.op === props.chosen}
      onClick={() => setParams({ type: row.op !== props.chosen && row.op, "pairs.page": null })}
    >
      {visible(String(row.op))}
    </button>
  );
  return (
    <Table
      label="Types of operator"
      id="types"
      data={props.data}
      pageSize={8}
      isSelected={(row) => row.op === props.chosen}
      columns={[
        { name: "op", title: "Type", cell: toggle },
        { name: "baseline_count", title: "Baseline calls" },
        { name: "count", title: "Calls" },
        { name: "baseline_total_us", title: "Baseline total" },
        { name: "total_us", title: "Total" },
        change("total_us", "Change"),
      ]}
    />
  );
}

function Operators({ answer }: { answer: Answer<Joined> }) {
  return (
    <Loaded answer={answer} empty="Neither side has single operators here." hideNotes>
      {(_, data) => (
        <Table
          label="Operators on both sides"
          id="pairs"
          data={data}
          pageSize={10}
          columns={[
            { name: "baseline_name", title: "In the baseline" },
            { name: "name", title: "In the comparison" },
            "group",
            ...inFull("elapsed_ms", "elapsed"),
            change("transit_ms", "Transit change"),
            change("wait_ms", "Wait change"),
          ]}
        />
      )}
    </Loaded>
  );
}

export function RankDetails(props: { row: Joined; pairs: Pairs }) {
  const { row } = props;
  const { type } = useParams();
  const { types, calls, operators } = props.pairs;
  return (
    <Panel
      title={`Rank ${row.rank} on both sides`}
      hint="Operators pair by their order within a group and type. Choose a type to list it alone."
      actions={<button onClick={() => setParams(NO_RANK)}>Close</button>}
    >
      <div class="stack">
        <div class="compare-rank">
          <BothSides
            label="The rank on both sides"
            row={row}
            figures={[...FIGURES, { name: "basis", title: "Basis" }]}
          />
          <Loaded answer={types} empty="Neither side has operators here." hideNotes>
            {(_, data) => <Types data={data} chosen={type} />}
          </Loaded>
        </div>
        {operators ? <Operators answer={operators} /> : <TooMany calls={calls} />}
      </div>
    </Panel>
  );
}
