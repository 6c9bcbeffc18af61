import { useView } from "../../api/useView";
import { real, UNKNOWN, words } from "../../format";
import { useChoice } from "../../router";
import { Badge, Segments } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { type ColumnSpec, Table } from "../../ui/Table";

interface NodeRow {
  host: string | null;
  device?: number | null;
  device_uuid?: string | null;
  device_hours_lost: number | null;
  incidents: number;
  open: number;
  jobs_blamed: number;
  jobs: number;
  kinds: string[] | null;
  link_incidents: number;
  worst_device?: string | null;
  agent?: string | null;
}

const EVERY_MS = 5000;

function Cost({ hours, most }: { hours: number | null; most: number }) {
  return (
    <span class="cost">
      <span class="bar">
        {hours ? <span style={{ width: `${(100 * hours) / most}%` }} /> : null}
      </span>
      <span>{real(hours)}</span>
    </span>
  );
}

function Agent({ state }: { state: string | null | undefined }) {
  if (!state) return <>{UNKNOWN}</>;
  return (
    <Badge tone={state === "ok" ? "good" : state === "stopped" ? "plain" : "warn"}>{state}</Badge>
  );
}

function columnsOf(rows: NodeRow[], isByHost: boolean): ColumnSpec<NodeRow>[] {
  const most = rows.reduce((highest, row) => Math.max(highest, row.device_hours_lost ?? 0), 0);
  const history: ColumnSpec<NodeRow>[] = [
    {
      name: "device_hours_lost",
      title: "Device-hours lost",
      cell: (row) => <Cost hours={row.device_hours_lost} most={most} />,
    },
    "incidents",
    "open",
    { name: "link_incidents", title: "Slow links" },
    { name: "jobs_blamed", title: "Jobs that blame it" },
    { name: "jobs", title: "Jobs run" },
    { name: "kinds", cell: (row) => row.kinds?.map(words).join(", ") || UNKNOWN },
  ];
  return isByHost
    ? [
        "host",
        ...history,
        "worst_device",
        { name: "agent", cell: (row) => <Agent state={row.agent} /> },
      ]
    : ["host", "device", "device_uuid", ...history];
}

export function Hosts() {
  const [by, setBy] = useChoice("by", ["host", "device"]);
  const [since, setSince] = useChoice("since", ["ever", "30d", "7d", "1d"]);
  const nodes = useView<NodeRow>(
    "nodes",
    { by, sort: "hours", since: since !== "ever" && since },
    EVERY_MS,
  );
  const actions = (
    <>
      <Segments
        label="A row for each"
        value={by}
        onChange={setBy}
        options={[
          ["host", "Hosts"],
          ["device", "Devices"],
        ]}
      />
      <Segments
        label="Period"
        value={since}
        onChange={setSince}
        options={[
          ["1d", "Day"],
          ["7d", "Week"],
          ["30d", "Month"],
          ["ever", "All"],
        ]}
      />
    </>
  );
  return (
    <Panel
      title="Hosts by time lost"
      hint="What the incidents that blame each one have cost, in all jobs."
      actions={actions}
    >
      <Loaded
        answer={nodes}
        emptyTitle="No host is known"
        empty="Hosts appear when an agent reports, or a capture names them."
      >
        {(rows, data) => (
          <Table
            label="Hosts"
            id="hosts"
            data={data}
            columns={columnsOf(
              rows,
              data.columns.some(({ name }) => name === "agent"),
            )}
            pageSize={10}
          />
        )}
      </Loaded>
    </Panel>
  );
}
