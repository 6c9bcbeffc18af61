import { useMemo } from "preact/hooks";

import type { ViewData } from "../../api/client";
import { useView } from "../../api/useView";
import { plural, quantity, visible } from "../../format";
import { useChoice, useParams } from "../../router";
import { Facts, Segments } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { Choice, chosen } from "./Choice";
import { distinct, seconds, secondsColumn, size, sizeColumn } from "./figures";
import { type Point, SizeChart } from "./SizeChart";

interface Result {
  file: string;
  run: number;
  collective: string;
  dtype: string | null;
  mask: string | null;
  size_bytes: number;
  nominal_bytes: number | null;
  latency_s: number | null;
  busbw_gb_s: number | null;
  aggregation: string | null;
  status: string;
  memory: string;
  hosts: number | null;
  ranks: number | null;
}

const FIGURES = [
  ["latency_s", "Latency"],
  ["busbw_gb_s", "Bus bandwidth"],
] as const;

function lineOf(row: Result): string {
  const scale = row.hosts && row.ranks && `${row.hosts} × ${row.ranks / row.hosts} ranks`;
  const memory = row.memory === "accelerator" ? null : row.memory;
  return visible([row.dtype, row.mask, scale, memory].filter(Boolean).join(", ") || row.file);
}

/** Of repeats, such as pairs of hosts, the slowest. A failed run's times are not to be trusted. */
function pointsOf(rows: Result[], figure: "latency_s" | "busbw_gb_s"): Point<Result>[] {
  const slowest = new Map<string, Point<Result>>();
  for (const row of rows) {
    const [line, bytes, value] = [lineOf(row), row.nominal_bytes ?? row.size_bytes, row[figure]];
    if (!value || !bytes || (row.status !== "ok" && row.status !== "avg-only")) continue;
    const before = slowest.get(`${bytes} ${line}`);
    if (before && (before.row.latency_s ?? 0) >= (row.latency_s ?? 0)) continue;
    slowest.set(`${bytes} ${line}`, { line, mask: row.mask, bytes, value, row });
  }
  return [...slowest.values()].sort((a, b) => (a.row.ranks ?? 0) - (b.row.ranks ?? 0));
}

function Tip({ row }: { row: Result }) {
  return (
    <Facts
      title={`${size(row.nominal_bytes ?? row.size_bytes)}, ${lineOf(row)}`}
      facts={[
        ["Latency", `${seconds(row.latency_s)} s`],
        ["Bus bandwidth", quantity(row.busbw_gb_s, "GB/s")],
        ["Aggregation", row.aggregation ?? "unknown"],
        ["Log", `${visible(row.file)}, run ${row.run}`],
      ]}
    />
  );
}

function Measured({ data }: { data: ViewData<Result> }) {
  const { dtype, hosts, memory = "", ...params } = useParams();
  const [figure, setFigure] = useChoice("figure", ["latency_s", "busbw_gb_s"]);
  const collectives = distinct(data.rows.map((row) => row.collective));
  const collective = chosen(params.collective, collectives);
  const own = useMemo(
    () => data.rows.filter((row) => row.collective === collective && row.memory.startsWith(memory)),
    [data, collective, memory],
  );
  const rows = useMemo(
    () =>
      own.filter((row) => (!dtype || row.dtype === dtype) && (!hosts || `${row.hosts}` === hosts)),
    [own, dtype, hosts],
  );
  const points = useMemo(() => pointsOf(rows, figure), [rows, figure]);
  const scales = distinct(own.map((row) => row.hosts)).sort((a, b) => a - b);
  const failed = rows.filter((row) => row.status !== "ok" && row.status !== "avg-only").length;
  return (
    <div class="stack">
      <div class="toolbar">
        <Choice label="Collective" name="collective" value={collective} choices={collectives} />
        <Choice
          label="Type"
          name="dtype"
          value={dtype}
          choices={distinct(own.map((row) => row.dtype))}
          none="All"
        />
        <Choice label="Nodes" name="hosts" value={hosts} choices={scales.map(String)} none="All" />
        <Segments label="Figure" value={figure} options={FIGURES} onChange={setFigure} />
      </div>
      <SizeChart
        label="Results by size"
        axis={figure === "latency_s" ? "Seconds" : "GB/s"}
        isLinear={figure !== "latency_s"}
        points={points}
        tip={(row) => <Tip row={row} />}
      />
      {failed > 0 && <p class="hint">Not drawn: {plural(failed, "row")} of runs that failed.</p>}
      <Table<Result>
        label="Results"
        id="results"
        data={{ rows, columns: data.columns }}
        columns={[
          "dtype",
          "mask",
          sizeColumn("size_bytes"),
          { name: "hosts", title: "Nodes" },
          "ranks",
          secondsColumn("latency_s"),
          { name: "busbw_gb_s", title: "Bus bandwidth" },
          "aggregation",
          "status",
          "file",
          "run",
        ]}
      />
    </div>
  );
}

export function Results({ system }: { system: string }) {
  const answer = useView<Result>("bench-results", { system });
  return (
    <Panel
      title="Results"
      hint="A time is a worst case only where its aggregation is max. Of repeats, the chart shows the slowest."
    >
      <Loaded answer={answer} empty="No run has a result. Runs says what went wrong.">
        {(_, data) => <Measured data={data} />}
      </Loaded>
    </Panel>
  );
}
