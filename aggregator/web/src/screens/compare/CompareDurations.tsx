import { useLayoutEffect, useRef } from "preact/hooks";

import { useView } from "../../api/useView";
import { type Patch, setParams, useParams } from "../../router";
import type { Joined } from "../../ui/BothSides";
import { Segments } from "../../ui/controls";
import { GroupPicker, OpPicker } from "../../ui/FilterPickers";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { FIGURES } from "../durations/columns";
import { ChangeChart } from "./ChangeChart";
import { change } from "./columns";
import { usePairs } from "./pairs";
import { NO_RANK, RankDetails } from "./RankDetails";
import { type Sides, toScope } from "./sides";
import { NO_CALL, Thumbnails } from "./Thumbnails";

const EMPTY = "Neither side has operators here. Choose other steps, or fewer filters.";

function narrow(filter: Patch): void {
  setParams({ ...NO_CALL, type: null, ...filter });
}

export function CompareDurations({ sides }: { sides: Sides }) {
  const scope = toScope(sides);
  const { group, op, rank, ...params } = useParams();
  const question = { ...scope, group, op };
  const answer = useView<Joined>("durations", question);
  const figure = FIGURES.find(({ name }) => name === params.figure) ?? FIGURES[0]!;
  const chosen = answer.data?.rows.find((row) => String(row.rank) === rank);
  const pairs = usePairs(rank ? { ...question, rank } : null, params.type);

  // The details lie below the fold, so a reader who asks for them is taken there.
  const details = useRef<HTMLDivElement>(null);
  const wasAsked = useRef(false);
  const reveal = () => details.current?.focus();
  useLayoutEffect(() => {
    if (wasAsked.current) reveal();
    wasAsked.current = false;
  }, [rank]);
  const open = (row: Joined) => {
    if (row === chosen) return reveal();
    wasAsked.current = true;
    setParams({ ...NO_RANK, rank: row.rank });
  };
  const seeMore = (row: Joined) => (
    <button class="link" onClick={() => open(row)}>
      See more
    </button>
  );

  return (
    <>
      <div class="toolbar">
        <GroupPicker params={scope} value={group} onChange={(id) => narrow({ group: id })} />
        <OpPicker
          typesOnly
          params={question}
          value={op}
          onChange={(type) => narrow({ op: type })}
        />
      </div>
      <Panel
        title="Durations"
        hint="Each rank's sum over its side's steps. Select a bar for more."
        actions={
          <Segments
            label="Figure"
            value={figure.name}
            options={FIGURES.map(({ name, title }) => [name, title] as const)}
            onChange={(name) => setParams({ figure: name !== FIGURES[0]!.name && name })}
          />
        }
      >
        <Loaded answer={answer} empty={EMPTY}>
          {(rows) => <ChangeChart rows={rows} figure={figure} onPick={open} />}
        </Loaded>
      </Panel>
      <Thumbnails sides={sides} />
      {Boolean(answer.data?.rows.length) && (
        <Panel title="Changes by rank" hint="The comparison minus the baseline.">
          <Loaded answer={answer} hideNotes>
            {(_, data) => (
              <Table
                label="Changes by rank"
                id="changes"
                data={data}
                pageSize={10}
                isSelected={(row) => row === chosen}
                columns={[
                  "rank",
                  ...FIGURES.map(({ name, title }) => change(name, title)),
                  { name: "details", cell: seeMore },
                ]}
              />
            )}
          </Loaded>
        </Panel>
      )}
      {chosen && (
        <div ref={details} class="compare-details" tabIndex={-1}>
          <RankDetails row={chosen} pairs={pairs} />
        </div>
      )}
    </>
  );
}
