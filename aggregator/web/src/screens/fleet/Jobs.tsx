import type { Answer } from "../../api/useView";
import { sentence, UNKNOWN, visible, words } from "../../format";
import { setParams, useParams } from "../../router";
import { Badge, Checkbox } from "../../ui/controls";
import { Link } from "../../ui/Link";
import { Panel } from "../../ui/Panel";
import { Loaded, State } from "../../ui/State";
import { type ColumnSpec, Table } from "../../ui/Table";
import { JobState, type OpenIncident, type TopRow } from "./top";

/** Always the latest attempt and all its steps, whatever the reader looked at before. */
const whole = (job: string) => ({ job, attempt: null, step: null });

function JobLink({ job }: { job: string }) {
  return (
    <Link screen="job" params={whole(job)} title={visible(job)}>
      {visible(job)}
    </Link>
  );
}

const JOB_COLUMNS: ColumnSpec<TopRow>[] = [
  { name: "job", cell: (row) => <JobLink job={row.job} /> },
  { name: "state", cell: (row) => <JobState row={row} /> },
  {
    name: "open_incidents",
    cell: (row) => (row.open_incidents ? <Badge tone="bad">{row.open_incidents}</Badge> : 0),
  },
  "ranks",
  "step",
  "step_time_ms",
  "waiting_percent",
  { name: "dropped", title: "Records lost" },
];

export function Jobs({ top }: { top: Answer<TopRow> }) {
  const { all, find = "" } = useParams();
  const actions = (
    <>
      <Checkbox
        label="Include old jobs"
        value={Boolean(all)}
        onChange={(on) => setParams({ all: on })}
      />
      <input
        type="search"
        aria-label="Find a job"
        placeholder="Find a job"
        value={find}
        onInput={(event) => setParams({ find: event.currentTarget.value }, { replace: true })}
      />
    </>
  );
  const empty = (
    <>
      Watch one with <code>commwatch run --job NAME -- COMMAND</code>, or bring in a capture with{" "}
      <code>commwatch import PATH --job NAME</code>. It appears here by itself.
    </>
  );
  return (
    <Panel
      title="Jobs"
      hint="Those in trouble come first. This refreshes by itself."
      actions={actions}
    >
      <Loaded answer={top} emptyTitle="No jobs yet" empty={empty}>
        {(every, { columns }) => {
          const rows = every.filter((row) => row.job.toLowerCase().includes(find.toLowerCase()));
          return rows.length ? (
            <Table
              label="Jobs"
              id="jobs"
              data={{ rows, columns }}
              columns={JOB_COLUMNS}
              pageSize={12}
            />
          ) : (
            <State kind="empty" title="No job has that in its name">
              Search for less.
            </State>
          );
        }}
      </Loaded>
    </Panel>
  );
}

const INCIDENT_COLUMNS: ColumnSpec<OpenIncident & { job: string }>[] = [
  { name: "job", cell: (row) => <JobLink job={row.job} /> },
  { name: "kind", cell: (row) => words(row.kind) },
  {
    name: "summary",
    title: "Who and what",
    wraps: true,
    cell: (row) => (
      <Link screen="job" params={{ ...whole(row.job), incident: row.id }}>
        {sentence(row.summary)}
      </Link>
    ),
  },
  { name: "confidence", cell: (row) => row.confidence ?? UNKNOWN },
  { name: "onset_at", title: "Since", unit: "time" },
  { name: "recoverable_percent", title: "Step time lost", unit: "%" },
  { name: "device_hours_lost", title: "Device-hours lost" },
];

export function OpenIncidents({ jobs }: { jobs: TopRow[] }) {
  const rows = jobs.flatMap(({ job, incidents }) => incidents.map((each) => ({ job, ...each })));
  if (!rows.length) return null;
  return (
    <Panel title="Open incidents" hint="The worst ten of each job.">
      <Table
        label="Open incidents"
        id="open"
        data={{ rows }}
        columns={INCIDENT_COLUMNS}
        pageSize={8}
      />
    </Panel>
  );
}
