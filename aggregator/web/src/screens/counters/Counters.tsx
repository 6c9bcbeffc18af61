import "./counters.css";

import { useMemo } from "preact/hooks";

import type { Int } from "../../api/json";
import { useView } from "../../api/useView";
import { visible } from "../../format";
import { type Patch, setParams, useChoice, useParams } from "../../router";
import { Field, Segments } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Select } from "../../ui/Select";
import { Loaded } from "../../ui/State";
import { type Column, Table } from "../../ui/Table";
import type { JobScope } from "..";
import { ByRank } from "./ByRank";
import { amount, type Entry, type Interval, type Statistic } from "./figures";
import { Findings } from "./Findings";
import { OverTime } from "./OverTime";

const REFRESH_MS = 10_000;

const PERIODS = [
  ["all", "All"],
  ["1h", "Last hour"],
  ["5m", "Last 5 min"],
] as const;

/** The counter that was asked for, or else the one that is least evenly spread. */
function chosenOf(entries: readonly Entry[], name: string | undefined): Entry | undefined {
  const named = entries.filter((entry) => entry.name != null);
  const uneven = [...named].sort((a, b) => (b.top_percent ?? 0) - (a.top_percent ?? 0));
  return named.find((entry) => entry.name === name) ?? uneven[0];
}

/** The view takes a name as a pattern, which may let others through. */
function useNamed<Row extends { name: string }>(params: Patch, name: string) {
  const answer = useView<Row>("counters", { ...params, name }, REFRESH_MS);
  const { data } = answer;
  const own = useMemo(
    () => data && { ...data, rows: data.rows.filter((row) => row.name === name) },
    [data, name],
  );
  return { ...answer, data: answer.loading && !own?.rows.length ? null : own };
}

function Charts(props: { params: Patch; rank: string | undefined; name: string }) {
  const { params, rank, name } = props;
  const ranks = useNamed<Statistic>({ ...params, by: "rank" }, name);
  const intervals = useNamed<Interval>({ ...params, rank, by: "time" }, name);
  return (
    <div class="columns">
      <Panel title="By rank" hint={`${visible(name)}, on the ranks that have it. Click on one.`}>
        <Loaded answer={ranks} hideNotes empty="Choose another counter or period.">
          {(rows) => <ByRank rows={rows} chosenRank={rank} />}
        </Loaded>
      </Panel>
      <Panel
        title="Over time"
        hint={`${visible(name)}, on ${rank ? `rank ${rank}` : "all ranks"}.`}
      >
        <Loaded
          answer={intervals}
          hideNotes
          emptyTitle="No rates"
          empty="They need two snapshots of a library's counter. Sample it while the job runs."
        >
          {(rows) => <OverTime rows={rows} />}
        </Loaded>
      </Panel>
    </div>
  );
}

function sizeColumn(name: keyof Statistic, title: string, help: string): Column<Statistic> {
  return { name, title, help, unit: "", cell: (row) => amount(row[name] as Int | null, "bytes") };
}

function Memory({ params }: { params: Patch }) {
  const { data } = useView<Statistic>("counters", { ...params, memory: true }, REFRESH_MS);
  const rows = (data?.rows ?? [])
    .filter((row) => row.style === "memory")
    .sort((a, b) => Number(b.peak_bytes) - Number(a.peak_bytes));
  return (
    <Panel title="Memory by scope">
      <Table
        label="Memory by scope"
        id="memory"
        data={{ rows, columns: data?.columns }}
        columns={[
          { name: "name", title: "Scope", help: "as the program names it", wraps: true },
          { name: "count", title: "Calls", help: "how often it ran" },
          sizeColumn("peak_bytes", "Peak", "the most that it held"),
          sizeColumn(
            "global_peak_bytes",
            "Global peak",
            "the most that the process held meanwhile",
          ),
          sizeColumn("value", "Allocated", "in all"),
          sizeColumn("max", "Largest", "of its allocations"),
        ]}
      />
    </Panel>
  );
}

const ENTRY: Column<Entry> = {
  name: "entry",
  title: "Counter",
  cell: ({ entry, name }) =>
    name == null ? (
      visible(entry)
    ) : (
      <button class="link" onClick={() => setParams({ name })}>
        {visible(entry)}
      </button>
    ),
};

export function Counters(scope: JobScope) {
  const { step, rank, name } = useParams();
  const [period, setPeriod] = useChoice("since", ["all", "1h", "5m"]);
  const params = { ...scope, step, since: period === "all" ? null : period };
  const report = useView<Entry>("counters", { ...params, rank, report: true }, REFRESH_MS);
  const rows = report.data?.rows ?? [];
  const entries = rows.filter((row) => row.section === "statistics");
  const chosen = chosenOf(entries, name);
  const isMerged = entries.some((entry) => entry.top_rank != null);
  const spread: Column<Entry>[] = [
    { name: "top_rank", title: "Most on rank" },
    { name: "top_percent", title: "Its share" },
  ];
  return (
    <>
      <div class="toolbar">
        <Select
          label="Rank"
          none="All, merged"
          width={140}
          value={rank}
          options={[]}
          hint="Type a rank, or click on one in the chart."
          accepts={(text) => /^\d+$/.test(text)}
          onChange={(value) => setParams({ rank: value })}
        />
        <Field label="Period">
          <Segments label="Period" value={period} options={PERIODS} onChange={setPeriod} />
        </Field>
      </div>
      <Findings params={params} refreshMs={3 * REFRESH_MS} />
      {chosen?.name != null && <Charts params={params} rank={rank} name={chosen.name} />}
      <Panel title="Statistics" hint="A library's own counters, and each type's payload.">
        <Loaded
          answer={report}
          emptyTitle="No counters"
          empty="Import RapidsMPF's statistics, or publish any library's from Python or C."
        >
          {(_, data) => (
            <Table
              label="Statistics"
              id="statistics"
              pageSize={40}
              data={{ rows: entries, columns: data.columns }}
              isSelected={(row) => row === chosen}
              columns={[ENTRY, { name: "text", title: "Figures" }, ...(isMerged ? spread : [])]}
            />
          )}
        </Loaded>
      </Panel>
      {rows.length > entries.length && <Memory params={{ ...params, rank }} />}
    </>
  );
}
