import type { Int } from "../../api/json";
import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { count, visible } from "../../format";
import { type Patch, setParams, useParams } from "../../router";
import { Segments } from "../../ui/controls";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { FIGURES, type Split } from "./columns";
import { showInThumbnail, showInTimeline } from "./jumps";

interface Op extends Split {
  rank: number;
  group: string;
  name: string;
  op: string;
  seq: Int;
  step: Int | null;
  peer: number | null;
  waited_for: number | null;
}

/** A rank can have millions, so they come this many at a time. */
const PART = 1000;

const GROUP = {
  name: "group",
  cell: ({ group }: Op) => (
    <span class="short" title={visible(group)}>
      {visible(group)}
    </span>
  ),
};

function Jumps({ params, row }: { params: Patch; row: Op }) {
  const op = { ...row, type: row.op };
  return (
    <span class="jumps">
      <button class="link" aria-label="Show in Timeline" onClick={() => showInTimeline(params, op)}>
        Timeline
      </button>
      <button class="link" aria-label="Show in Thumbnail" onClick={() => showInThumbnail(op)}>
        Thumbnail
      </button>
    </span>
  );
}

/** One rank's operations, each with its split. */
export function Operators({ params }: { params: Patch }) {
  const { part } = useParams();
  const isLongest = part === "longest";
  const page = Math.max(1, parseInt(part ?? "") || 1);
  const which = isLongest ? { longest: PART } : { page, "page-size": PART };
  const answer = useView<Op>("ops", { ...params, ...which }, usePace().refreshMs);
  const isFull = answer.data?.rows.length === PART;
  const turn = (to: string | number) => setParams({ part: to !== 1 && to, "ops.page": null });
  return (
    <>
      {(isFull || part) && (
        <div class="actions parts">
          <Segments
            label="Which operators"
            value={isLongest ? "longest" : "order"}
            options={[
              ["order", "In order"],
              ["longest", `The ${count(PART)} longest`],
            ]}
            onChange={(value) => turn(value === "longest" ? value : 1)}
          />
          {!isLongest && (
            <span class="segments">
              <button disabled={page === 1} onClick={() => turn(page - 1)}>
                Earlier {count(PART)}
              </button>
              <button disabled={!isFull} onClick={() => turn(page + 1)}>
                Later {count(PART)}
              </button>
            </span>
          )}
        </div>
      )}
      <Loaded
        answer={answer}
        empty="This rank has no operators here. Choose another step or group."
      >
        {(rows, data) => (
          <Table
            label="Operators of the rank"
            id="ops"
            data={data}
            pageSize={15}
            columns={[
              { name: "name", title: "Operator" },
              ...(rows.some(({ group }) => group !== rows[0]?.group) ? [GROUP] : []),
              "step",
              ...FIGURES,
              "waited_for",
              {
                name: "show",
                title: "Show in",
                cell: (row) => <Jumps params={params} row={row} />,
              },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}
