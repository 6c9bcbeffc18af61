import type { Answer } from "../../api/useView";
import {
  duration,
  plural,
  quantity,
  rankList,
  real,
  sentence,
  time,
  visible,
  words,
} from "../../format";
import { setParams, useParams } from "../../router";
import { Badge, Facts } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Failure, Notes } from "../../ui/State";
import { type ColumnSpec, Table } from "../../ui/Table";
import { Chain } from "./Chain";
import type { Incident } from "./rows";

/** Steps that are shown before an incident, to compare it with. */
const LEAD_IN = 20n;

const stateOf = (incident: Incident) => (
  <Badge tone={incident.state === "open" ? "bad" : "plain"}>{incident.state}</Badge>
);

const COLUMNS: ColumnSpec<Incident>[] = [
  { name: "state", cell: stateOf },
  { name: "kind", cell: (row) => words(row.kind) },
  {
    name: "summary",
    title: "Who and what",
    wraps: true,
    cell: (row) => (
      <button class="link" onClick={() => setParams({ incident: row.id })}>
        {sentence(row.summary)}
      </button>
    ),
  },
  "onset_step",
  "closed_step",
  { name: "recoverable_percent", title: "Step time lost" },
  { name: "device_hours_lost", title: "Device-hours lost" },
];

function costOf(incident: Incident): string | null {
  const {
    recoverable_percent: percent,
    recoverable_s: seconds,
    device_hours_lost: hours,
  } = incident;
  const parts = [
    percent !== null && `${quantity(percent, "%")} of the affected steps' time`,
    seconds !== null && `${duration(seconds * 1000)} in all`,
    hours !== null && `${real(hours)} device-hours`,
  ];
  return parts.filter(Boolean).join(", ") || null;
}

function periodOf(incident: Incident): string | null {
  const moment = (word: string, at: Incident["onset_at"], step: Incident["onset_step"]) => {
    if (at === null) return step !== null && `${word} step ${step}`;
    return `${word} ${time(at)}${step === null ? "" : ` (step ${step})`}`;
  };
  const parts = [
    moment("Began", incident.onset_at, incident.onset_step),
    moment("closed", incident.closed_at, incident.closed_step),
  ];
  return parts.filter(Boolean).join(", ") || null;
}

function stepsAround({ onset_step: onset, closed_step: closed }: Incident): string {
  const first = BigInt(onset ?? 0) - LEAD_IN;
  return `${first > 0 ? first : 0}:${closed ?? ""}`;
}

function Detail({ incident }: { incident: Incident }) {
  const { victims, links } = incident;
  return (
    <div class="stack incident" role="group" aria-label="Incident">
      <div class="actions">
        {stateOf(incident)}
        <h3>{sentence(incident.summary)}</h3>
        <span class="hint">
          {words(incident.kind)}
          {incident.confidence && `, ${incident.confidence} confidence`}, id{" "}
          <code>{incident.id}</code>
        </span>
        {incident.onset_step !== null && (
          <button onClick={() => setParams({ step: stepsAround(incident) })}>Show its steps</button>
        )}
      </div>
      {incident.chain.length > 0 && <Chain incident={incident} />}
      <div class="prose">
        <Facts
          facts={[
            ["Cost", costOf(incident)],
            ["When", periodOf(incident)],
            ["Links", links.map(([src, dst]) => `${src} → ${dst}`).join(", ") || null],
            [
              "Victims",
              victims.length ? `${plural(victims.length, "rank")}: ${rankList(victims)}` : null,
            ],
            ["Evidence", incident.evidence && visible(incident.evidence)],
            ["What to do", incident.next_step && visible(incident.next_step)],
          ]}
        />
      </div>
    </div>
  );
}

/** The job's incidents, and one of them in full. */
export function Incidents({ answer: { data, error } }: { answer: Answer<Incident> }) {
  const { incident: id } = useParams();
  if (!data) return error && <Failure error={error} />;
  const shown = data.rows.find((row) => row.id === id) ?? data.rows[0];
  const missing =
    id && shown?.id !== id
      ? [`this attempt has no incident ${id}: it may have been withdrawn, or be another attempt's`]
      : [];
  if (!shown) return <Notes notes={missing} />;
  return (
    <Panel title={data.rows.length > 1 ? "Incidents" : "Incident"}>
      <div class="stack">
        {data.rows.length > 1 && (
          <Table
            label="Incidents"
            id="incidents"
            data={data}
            columns={COLUMNS}
            pageSize={5}
            isSelected={(row) => row === shown}
          />
        )}
        <Detail incident={shown} />
      </div>
      <Notes notes={missing} />
    </Panel>
  );
}
