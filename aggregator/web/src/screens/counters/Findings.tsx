import { useView } from "../../api/useView";
import { visible, words } from "../../format";
import { type Patch, setParams } from "../../router";
import { Badge } from "../../ui/controls";
import { Panel } from "../../ui/Panel";

interface Advice {
  rule: string;
  status: string;
  ranks: number[];
  evidence: string;
  cost: string | null;
  suggestion: string | null;
  figures: { counter?: string };
}

const MOST_RANKS = 8;

/** The advice that counters give. Without any, there is no panel. */
export function Findings(props: { params: Patch; refreshMs: number }) {
  const { data } = useView<Advice>(
    "advice",
    { ...props.params, counters: "true" },
    props.refreshMs,
  );
  const found = data?.rows.filter((row) => row.status === "found");
  if (!found?.length) return null;
  return (
    <Panel title="Findings" hint="Ranks that have far more of something than their peers.">
      <ul class="counter-findings">
        {found.map((row) => (
          <li key={row.evidence}>
            <p>
              <Badge tone="warn">{words(row.rule)}</Badge> {visible(row.evidence)}{" "}
              {row.ranks.slice(0, MOST_RANKS).map((rank) => (
                <button
                  key={rank}
                  class="link"
                  onClick={() => setParams({ rank, name: row.figures.counter })}
                >
                  Show rank {rank}
                </button>
              ))}
            </p>
            <p class="hint">
              {row.cost} {row.suggestion}
            </p>
          </li>
        ))}
      </ul>
    </Panel>
  );
}
