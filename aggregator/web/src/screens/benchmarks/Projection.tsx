import { useMemo } from "preact/hooks";

import type { ViewData } from "../../api/client";
import { useView } from "../../api/useView";
import { plural, quantity, visible } from "../../format";
import { type Params, setParams, useParams } from "../../router";
import { Checkbox, Facts } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded, State } from "../../ui/State";
import { Table } from "../../ui/Table";
import { Choice, chosen, Entry } from "./Choice";
import { distinct, seconds, secondsColumn, size, sizeColumn } from "./figures";
import { SizeChart } from "./SizeChart";

interface Estimate {
  collective: string;
  dtype: string | null;
  size_bytes: number;
  mask: string | null;
  latency_s: number;
  low_s: number;
  high_s: number;
  method: string;
  backtest_percent: number | null;
  aggregation: string | null;
  source_runs: { file: string; run: number }[];
}

/** How the projected system differs from the measured one, besides its nodes. */
export function differences(params: Params): Params {
  const names = ["ranks-per-node", "link-speed", "node-link-speed", "ring"];
  return Object.fromEntries(names.map((name) => [name, params[name]]));
}

function lineOf(row: Estimate): string {
  return visible([row.dtype, row.mask].filter(Boolean).join(", ") || row.collective);
}

function Tip({ row }: { row: Estimate }) {
  return (
    <Facts
      title={`${size(row.size_bytes)}, ${lineOf(row)}`}
      facts={[
        ["Latency", `${seconds(row.latency_s)} s`],
        ["Range", `${seconds(row.low_s)} to ${seconds(row.high_s)} s`],
        ["Method", row.method],
        ["Back-test error", quantity(row.backtest_percent, "%")],
      ]}
    />
  );
}

function sourcesOf(row: Estimate): string[] {
  return row.source_runs.map(({ file, run }) => `${visible(file)}, run ${run}`);
}

function SourceRuns(row: Estimate) {
  return <span title={sourcesOf(row).join("\n")}>{plural(row.source_runs.length, "run")}</span>;
}

function Estimates({ data }: { data: ViewData<Estimate> }) {
  const collectives = distinct(data.rows.map((row) => row.collective));
  const collective = chosen(useParams().collective, collectives);
  const rows = useMemo(
    () => data.rows.filter((row) => row.collective === collective),
    [data, collective],
  );
  const points = useMemo(
    () =>
      rows.map((row) => ({
        line: lineOf(row),
        mask: row.mask,
        bytes: row.size_bytes,
        value: row.latency_s,
        range: [row.low_s, row.high_s] as const,
        row,
      })),
    [rows],
  );
  return (
    <div class="stack">
      <div class="toolbar">
        <Choice label="Collective" name="collective" value={collective} choices={collectives} />
      </div>
      <SizeChart
        label="Projection by size"
        axis="Seconds"
        points={points}
        tip={(row) => <Tip row={row} />}
      />
      <Table<Estimate>
        label="Projection"
        id="projection"
        data={{ rows, columns: data.columns }}
        columns={[
          "dtype",
          "mask",
          sizeColumn("size_bytes"),
          secondsColumn("latency_s"),
          secondsColumn("low_s"),
          secondsColumn("high_s"),
          "method",
          { name: "backtest_percent", title: "Back-test error" },
          "aggregation",
          {
            name: "source_runs",
            cell: SourceRuns,
            value: sourcesOf,
          },
        ]}
      />
    </div>
  );
}

export function Projection({ system }: { system: string }) {
  const params = useParams();
  const { nodes, memory } = params;
  const question = nodes ? { system, nodes, memory, ...differences(params) } : null;
  const answer = useView<Estimate>("bench-project", question);
  return (
    <Panel
      title="Projection"
      hint="Every measured case at another scale. Faint lines are the ends of its range. The report includes it."
    >
      <div class="stack">
        <div class="toolbar">
          <Entry label="Nodes" name="nodes" example="384" />
          <Entry label="Ranks per node" name="ranks-per-node" example="as measured" />
          <Entry label="Link speed" name="link-speed" example="800:1600 or 2x" />
          <Entry label="Inside a node" name="node-link-speed" example="as measured" />
          <Checkbox
            label="all_reduce as a ring"
            value={Boolean(params.ring)}
            onChange={(ring) => setParams({ ring })}
          />
        </div>
        {question ? (
          <Loaded answer={answer}>{(_, data) => <Estimates data={data} />}</Loaded>
        ) : (
          <State kind="empty" title="No scale is chosen">
            Type the number of nodes of the projected system, and press Enter.
          </State>
        )}
      </div>
    </Panel>
  );
}
