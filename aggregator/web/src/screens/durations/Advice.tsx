import { useLayoutEffect, useState } from "preact/hooks";

import type { Int } from "../../api/json";
import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { quantity, rankList, visible, words } from "../../format";
import { type Patch, toQuery } from "../../router";
import { Badge, Facts, type Tone } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { useIsDue } from "../../ui/turns";
import { reworded } from "../../ui/wording";
import { realColumns } from "./columns";
import { showInThumbnail } from "./jumps";

interface Case {
  name: string;
  rank: number;
  group: string;
  seq: Int;
  step: Int | null;
  size_mb: number | null;
  time_ms: number | null;
  bandwidth_gb_s: number | null;
  cost_ms: number | null;
}

interface Finding {
  rule: string;
  class: string | null;
  status: string;
  ranks: number[];
  evidence: string | null;
  cost: string | null;
  suggestion: string | null;
  figures: Record<string, number | null> | null;
  operators: Case[];
}

/** In the order in which they are listed. */
const STATUSES: readonly (readonly [status: string, Tone, text: string])[] = [
  ["found", "warn", "Found"],
  ["info", "plain", "Overview"],
  ["clear", "good", "Clear"],
  ["no_data", "plain", "No data"],
];

/** Its rules cost more than the screen's other parts, and their findings change slowly. */
const SLOWER = 5;

const SPREAD = { max: "Highest", mean: "Mean", min: "Lowest", difference: "Difference" };

const placeOf = (finding: Finding) => STATUSES.findIndex(([status]) => status === finding.status);

function Cases({ title, id, cases }: { title: string; id: string; cases: Case[] }) {
  const find = (op: Case) => (
    <button class="link" onClick={() => showInThumbnail({ ...op, type: op.name })}>
      Find in Communication
    </button>
  );
  return (
    <Table
      label={`Costliest cases: ${title}`}
      id={id}
      data={{ rows: cases }}
      columns={[
        { name: "name", title: "Costliest operators" },
        "rank",
        "step",
        ...realColumns({
          size_mb: ["Size", "MB"],
          time_ms: ["Time", "ms"],
          bandwidth_gb_s: ["Bandwidth", "GB/s"],
          cost_ms: ["Cost", "ms"],
        }),
        { name: "action", title: "", cell: find },
      ]}
    />
  );
}

function Item({ finding }: { finding: Finding }) {
  const { rule, status, figures, evidence, cost, suggestion, ranks, operators } = finding;
  const [, tone, text] = STATUSES[placeOf(finding)] ?? [status, "plain", words(status)];
  const title = `${words(rule)}${finding.class ? `, ${finding.class.toUpperCase()}` : ""}`;
  return (
    <li class={status} aria-label={title}>
      <h3>{title}</h3>
      <span>
        <Badge tone={tone}>{text}</Badge>
      </span>
      <div>
        {evidence && <p>{visible(evidence)}</p>}
        {figures && "max_gb_s" in figures && (
          <Facts
            facts={Object.entries(SPREAD).map(([name, label]) => [
              label,
              quantity(figures[`${name}_gb_s`], "GB/s"),
            ])}
          />
        )}
        {ranks.length > 0 && <p class="hint">On ranks {rankList(ranks)}.</p>}
        {cost && <p class="hint">{visible(cost)}</p>}
        {suggestion && <p class="suggestion">{reworded(suggestion)}</p>}
        {operators.length > 0 && (
          <Cases title={title} id={`${rule}${finding.class ?? ""}`} cases={operators} />
        )}
      </div>
    </li>
  );
}

/** Its rules read raw events, so in a large job it `waits` until the reader has scrolled to it. */
export function Advice({ params, waits }: { params: Patch; waits: boolean }) {
  const [isDue, place] = useIsDue();
  const [seen, setSeen] = useState<string | null>(null);
  const refreshMs = SLOWER * usePace().refreshMs;
  const question = toQuery(params);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      if (entries.at(-1)?.isIntersecting) setSeen(question);
    });
    observer.observe(place.current!);
    return () => observer.disconnect();
  }, [question, place]);
  const asks = waits ? seen === question : isDue;
  const answer = useView<Finding>("advice", asks ? params : null, refreshMs);
  return (
    <Panel title="Advice" hint="What slows the links down, and what to try.">
      <div ref={place} />
      <Loaded answer={answer} empty="No rule applies here. Choose another step or group.">
        {(findings) => (
          <ul class="advice">
            {[...findings]
              .sort((a, b) => placeOf(a) - placeOf(b))
              .map((finding, index) => (
                <Item key={index} finding={finding} />
              ))}
          </ul>
        )}
      </Loaded>
    </Panel>
  );
}
