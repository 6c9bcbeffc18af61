import "./durations.css";

import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { type Patch, setParams, useParams } from "../../router";
import { Segments } from "../../ui/controls";
import { GroupPicker, OpPicker } from "../../ui/FilterPickers";
import { Link } from "../../ui/Link";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { type Column, Table } from "../../ui/Table";
import type { JobScope } from "..";
import { Advice } from "./Advice";
import { Bandwidth } from "./Bandwidth";
import { type DurationRow, FIGURES } from "./columns";
import { DurationChart } from "./DurationChart";
import { bringUp } from "./jumps";
import { Operators } from "./Operators";
import { SlowCards } from "./SlowCards";
import { Thumbnail } from "./Thumbnail";

type Detail = "bandwidth" | "operators";

const DETAILS: readonly (readonly [Detail, string])[] = [
  ["bandwidth", "Bandwidth"],
  ["operators", "Operators"],
];

/** Types are spelt in small letters, where a single operator has a number or a library's name. */
const TYPE = /^[a-z_]+$/;

const MANY_RANKS = 64;

const DRILL_DOWN = "drill-down";

function drillDown(rank: number | string | null, detail: Detail | null): void {
  setParams({ rank, detail, part: null, "ops.page": null });
  requestAnimationFrame(() => bringUp(document.getElementById(DRILL_DOWN)));
}

function DrillDown(props: { filters: Patch; rank: string; detail: Detail; hasOperators: boolean }) {
  const { rank, detail } = props;
  const params = { ...props.filters, rank };
  return (
    <Panel
      title={`${detail === "bandwidth" ? "Bandwidth analysis" : "Operator details"} of rank ${rank}`}
      actions={
        <>
          <Link screen="timeline" params={{ rank }}>
            Its timeline
          </Link>
          {props.hasOperators && (
            <Segments
              label="Details"
              value={detail}
              options={DETAILS}
              onChange={(next) => setParams({ detail: next })}
            />
          )}
          <button onClick={() => drillDown(null, null)}>Close</button>
        </>
      }
    >
      <div id={DRILL_DOWN} tabIndex={-1}>
        {detail === "bandwidth" ? <Bandwidth params={params} /> : <Operators params={params} />}
      </div>
    </Panel>
  );
}

function seeMore([detail, title]: readonly [Detail, string]): Column<DurationRow> {
  const cell = ({ rank }: DurationRow) => (
    <button
      class="link"
      aria-label={`${title} of rank ${rank}`}
      onClick={() => drillDown(rank, detail)}
    >
      See more
    </button>
  );
  return { name: detail, title, cell };
}

export function Durations(scope: JobScope) {
  const { step, group, op, rank, detail } = useParams();
  const filters = { ...scope, step, group, op };
  const durations = useView<DurationRow>("durations", filters, usePace().refreshMs);
  const hasOperators = !op || TYPE.test(op);
  const details = hasOperators ? DETAILS : DETAILS.slice(0, 1);
  const hasRows = durations.data?.rows.length !== 0 && !(durations.error && !durations.data);
  const narrow = (patch: Patch) => setParams({ ...patch, chart: null, cards: null, part: null });

  return (
    <>
      <div class="toolbar">
        <GroupPicker
          params={scope}
          value={group}
          onChange={(id) => narrow({ group: id, op: hasOperators && op, rank: null })}
        />
        <OpPicker params={filters} value={op} onChange={(name) => narrow({ op: name })} />
      </div>
      <Thumbnail params={filters} />
      {hasRows && hasOperators && <SlowCards params={filters} />}
      {hasRows && (
        <Panel
          title="Communication time"
          hint="A long transit points to a link. A long wait points to another rank: the one that waits least."
        >
          <Loaded answer={durations}>
            {(rows, data) => (
              <div class="stack">
                <DurationChart
                  rows={rows}
                  onPick={(picked) => drillDown(picked, details.at(-1)![0])}
                />
                <Table
                  label="Durations"
                  id="ranks"
                  data={data}
                  pageSize={16}
                  isSelected={(row) => String(row.rank) === rank}
                  columns={[
                    { name: "rank", title: "Rank ID" },
                    ...FIGURES,
                    "basis",
                    ...details.map(seeMore),
                  ]}
                />
              </div>
            )}
          </Loaded>
        </Panel>
      )}
      {rank && (
        <DrillDown
          filters={filters}
          rank={rank}
          detail={hasOperators && detail !== "bandwidth" ? "operators" : "bandwidth"}
          hasOperators={hasOperators}
        />
      )}
      {durations.data && (
        <Advice params={filters} waits={durations.data.rows.length > MANY_RANKS} />
      )}
    </>
  );
}
