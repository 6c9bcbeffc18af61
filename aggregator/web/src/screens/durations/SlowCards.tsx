import type { Int } from "../../api/json";
import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { count, quantity, visible } from "../../format";
import { type Patch, setParams, useParams } from "../../router";
import { Facts } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { realColumns } from "./columns";
import { showInThumbnail } from "./jumps";

interface Operator {
  name: string;
  difference_ms: number;
  current_ms: number;
  fastest_ms: number;
  seq: Int;
  step: Int | null;
}

interface Card {
  group: string;
  rank: number;
  host: string | null;
  elapsed_ms: number;
  difference_ms: number;
  fastest_rank: number;
  own_excess_ms: number | null;
  came_last: number | null;
  compared_ops: number | null;
  operators: Operator[];
}

/** The rule lists this many for a group. */
const AT_ONCE = 3;

function SlowCard({ card, place }: { card: Card; place: number }) {
  const { rank, group, operators } = card;
  const find = (op: Operator) => (
    <button class="link" onClick={() => showInThumbnail({ ...op, type: op.name, rank, group })}>
      Find in Communication
    </button>
  );
  return (
    <li class="slow-card" aria-label={`Slow card ${place}`}>
      <div>
        <Facts
          title={
            <>
              Rank {rank} {card.host && <span class="hint">{visible(card.host)}</span>}
            </>
          }
          facts={[
            ["Difference", `${quantity(card.difference_ms, "ms")} to rank ${card.fastest_rank}`],
            ["Elapsed", quantity(card.elapsed_ms, "ms")],
            ["Own excess", card.own_excess_ms === null ? null : quantity(card.own_excess_ms, "ms")],
            ["Came last", `${count(card.came_last)} of ${count(card.compared_ops)} times`],
            [
              "Group",
              <button class="link" onClick={() => setParams({ group, cards: null })}>
                {visible(group)}
              </button>,
            ],
          ]}
        />
      </div>
      <Table
        label={`Operators of slow card ${place}`}
        id={`card${place}`}
        data={{ rows: operators }}
        columns={[
          { name: "index", title: "#", value: (op) => operators.indexOf(op) + 1 },
          { name: "name", title: "Operator" },
          ...realColumns({
            difference_ms: ["Difference", "ms"],
            current_ms: ["On this rank", "ms"],
            fastest_ms: ["On the fastest", "ms"],
          }),
          { name: "action", title: "", cell: find },
        ]}
      />
    </li>
  );
}

export function SlowCards({ params }: { params: Patch }) {
  const answer = useView<Card>("slow-cards", params, usePace().refreshMs);
  const shown = Math.max(AT_ONCE, parseInt(useParams().cards ?? "") || 0);
  return (
    <Panel
      title="Slow cards"
      hint="The ranks that the others wait for, the likeliest cause first. One with no excess of its own is itself a victim."
    >
      <Loaded
        answer={answer}
        emptyTitle="No slow card is listed"
        empty="A card is listed when its time in a group's collectives is a tenth below the fastest card's."
      >
        {(cards) => (
          <>
            <ol class="slow-cards">
              {cards.slice(0, shown).map((card, index) => (
                <SlowCard key={index} card={card} place={index + 1} />
              ))}
            </ol>
            {cards.length > shown && (
              <button class="link more" onClick={() => setParams({ cards: shown + 2 * AT_ONCE })}>
                Show more of the {count(cards.length)} in all groups
              </button>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}
