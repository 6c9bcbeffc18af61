/** The view `report`: its verdict, and what it says besides incidents. */
import type { Answer } from "../../api/useView";
import { visible } from "../../format";
import { Link } from "../../ui/Link";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import type { Incident } from "./rows";

export interface ReportLine {
  section: string;
  text: string;
  rank: number | null;
}

const VERDICT = "Verdict";

export function Verdict(props: { report: Answer<ReportLine>; incidents: Incident[] }) {
  const lines = props.report.data?.rows.filter((line) => line.section === VERDICT) ?? [];
  const isOpen = props.incidents.some((incident) => incident.state === "open");
  const isSuspect = props.incidents.length || lines.some((line) => line.rank !== null);
  return (
    <section
      class={`panel verdict ${isOpen ? "bad" : isSuspect ? "warn" : ""}`}
      aria-label={VERDICT}
    >
      <h2>{VERDICT}</h2>
      <Loaded answer={props.report}>
        {() =>
          lines.map((line) => (
            <p key={line.text} class={line.text.length > 140 ? "long" : undefined}>
              <span>{visible(line.text)}</span>
              {line.rank !== null && (
                <Link screen="timeline" params={{ rank: line.rank }}>
                  Timeline of rank {line.rank}
                </Link>
              )}
            </p>
          ))
        }
      </Loaded>
    </section>
  );
}

export function Findings({ report }: { report: Answer<ReportLine> }) {
  const lines = (report.data?.rows ?? []).filter(
    ({ section }) => section !== VERDICT && !section.startsWith("Incident "),
  );
  if (!lines.length) return null;
  return (
    <Panel title="Summary" hint="Of the whole attempt.">
      <dl class="facts prose">
        {[...new Set(lines.map((line) => line.section))].map((section) => (
          <div key={section}>
            <dt>{section}</dt>
            <dd>
              {lines
                .filter((line) => line.section === section)
                .map((line) => (
                  <p key={line.text}>{visible(line.text)}</p>
                ))}
            </dd>
          </div>
        ))}
      </dl>
    </Panel>
  );
}
