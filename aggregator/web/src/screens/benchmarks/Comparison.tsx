import { useMemo } from "preact/hooks";

import type { ViewData } from "../../api/client";
import { useView } from "../../api/useView";
import { quantity, real, UNKNOWN, visible } from "../../format";
import { useParams } from "../../router";
import { Badge, Facts } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded, Notes } from "../../ui/State";
import { type ColumnSpec, Table } from "../../ui/Table";
import { Choice, Entry } from "./Choice";
import { distinct, seconds, secondsColumn, size, sizeColumn } from "./figures";
import { SizeChart } from "./SizeChart";

/** Of a cell. Rows of hosts and of pairs have some of these, and others. */
interface Difference {
  collective: string;
  dtype: string | null;
  size_bytes: number;
  mask?: string | null;
  baseline_s: number | null;
  latency_s: number | null;
  change_percent: number | null;
  speedup: number | null;
  verdict: string | null;
  nodes?: number | null;
}

function Verdict({ verdict }: Difference) {
  if (!verdict) return <>{UNKNOWN}</>;
  return (
    <Badge tone={verdict === "pass" ? "good" : verdict === "fail" ? "bad" : "warn"}>
      {verdict}
    </Badge>
  );
}

const SPECIAL: Record<string, ColumnSpec<Difference>> = {
  size_bytes: sizeColumn("size_bytes"),
  baseline_s: secondsColumn("baseline_s"),
  latency_s: secondsColumn("latency_s"),
  verdict: { name: "verdict", cell: Verdict },
  evidence: { name: "evidence", wraps: true },
};

function lineOf(row: Difference): string {
  const scale = row.nodes && `${row.nodes} nodes`;
  return visible([row.collective, row.dtype, row.mask, scale].filter(Boolean).join(", "));
}

function Tip({ row }: { row: Difference }) {
  return (
    <Facts
      title={`${size(row.size_bytes)}, ${lineOf(row)}`}
      facts={[
        ["Baseline", `${seconds(row.baseline_s)} s`],
        ["Latency", `${seconds(row.latency_s)} s`],
        ["Change", quantity(row.change_percent, "%")],
        ["Speedup", real(row.speedup)],
      ]}
    />
  );
}

function Differences({ data }: { data: ViewData<Difference> }) {
  const collectives = distinct(data.rows.map((row) => ("mask" in row ? row.collective : null)));
  const given = useParams().collective;
  const collective = collectives.find((name) => name === given);
  const rows = useMemo(
    () => data.rows.filter((row) => !collective || row.collective === collective),
    [data, collective],
  );
  const points = useMemo(
    () =>
      rows
        .filter((row) => "mask" in row && row.speedup !== null && row.verdict !== "unlike")
        .map((row) => ({
          line: lineOf(row),
          mask: row.mask,
          bytes: row.size_bytes,
          value: row.speedup!,
          row,
        })),
    [rows],
  );
  const shown = data.columns.filter(({ name, wide }) => !wide || name === "nodes");
  return (
    <div class="stack">
      {collectives.length > 1 && (
        <div class="toolbar">
          <Choice
            label="Collective"
            name="collective"
            value={collective}
            choices={collectives}
            none="All"
          />
        </div>
      )}
      <SizeChart
        label="Speedup by size"
        axis="Speedup"
        isLinear
        points={points}
        tip={(row) => <Tip row={row} />}
      />
      <Table<Difference>
        label="Comparison"
        id="comparison"
        data={{ rows, columns: data.columns }}
        columns={shown.map(({ name }) => SPECIAL[name] ?? { name })}
      />
    </div>
  );
}

export function Comparison(props: { system: string; systems: readonly string[] }) {
  const { system } = props;
  const { against, tolerance, memory, by } = useParams();
  const question = { system, baseline: against, tolerance, memory, by };
  const answer = useView<Difference>("bench-compare", question);
  const others = props.systems.filter((name) => name !== system);
  return (
    <Panel
      title="Compare"
      hint="Split groups against a single one, this system against another, or its pairs of hosts. A speedup above 1 is faster."
    >
      <div class="stack">
        <div class="toolbar">
          <Choice label="Against" name="against" value={against} choices={others} none="Itself" />
          <Choice
            label="By"
            name="by"
            value={by}
            choices={["cell", "host", "pair"]}
            none="What was run"
          />
          <Entry label="Tolerance in percent" name="tolerance" example="none" />
        </div>
        <Notes notes={answer.data?.notes} />
        <Loaded answer={answer} hideNotes empty="No case was measured on both sides.">
          {(_, data) => <Differences data={data} />}
        </Loaded>
      </div>
    </Panel>
  );
}
