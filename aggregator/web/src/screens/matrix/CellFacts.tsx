/** What is said of one cell: in passing, in a list of the outstanding ones, and in full. */
import { useMemo } from "preact/hooks";

import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { count, quantity, visible } from "../../format";
import { type Patch, setParams } from "../../router";
import { BothSides, type Joined, signed } from "../../ui/BothSides";
import { Facts } from "../../ui/controls";
import { Link } from "../../ui/Link";
import { Loaded } from "../../ui/State";
import {
  type Cell,
  cellName,
  figureText,
  isFolded,
  isModelled,
  lineDetail,
  numberOf,
  type Picture,
  VALUE_TEXTS,
  type ValueName,
} from "./picture";

const MOST_LISTED = 6;

export function CellTip({ cell, value }: { cell: Cell; value: ValueName }) {
  const { title, unit } = VALUE_TEXTS[value];
  const { baseline } = cell;
  const ends = [
    ["Source", lineDetail(cell.src)],
    ["Destination", lineDetail(cell.dst)],
  ] as const;
  const own = [
    [title, figureText(cell.value, value)],
    ["Operator", cell.opName && visible(cell.opName)],
    ["Basis", cell.basis],
  ] as const;
  const row = baseline && {
    ...{ value: cell.value, baseline_value: baseline.value },
    ...(unit && { diff_value: cell.difference }),
    ...{ op: cell.opName, baseline_op: baseline.opName },
    ...{ basis: cell.basis, baseline_basis: baseline.basis },
  };
  const figures = [
    { name: "value", title, unit },
    { name: "op", title: "Operator" },
    { name: "basis", title: "Basis" },
  ];
  return (
    <>
      <Facts title={cellName(cell)} facts={row ? ends : [...own, ...ends]} />
      {row && <BothSides label="Both sides" row={row} figures={figures} />}
      {cell.isSlight && <p class="hint">Too few bytes to tell how fast the link is.</p>}
      {isFolded(cell) && <p class="hint">Click, or press Enter, for its ranks.</p>}
    </>
  );
}

const HEADINGS = { bandwidth: "Slowest", size: "Largest", time: "Longest" };

/** One slow link is hard to see among thousands. A modelled or slight cell is never named as slow. */
export function Outstanding(props: { picture: Picture; onPick: (cell: Cell) => void }) {
  const { cells, value, isCompared } = props.picture;
  const listed = useMemo(() => {
    const weight = (cell: Cell) =>
      isCompared ? Math.abs(numberOf(cell)!) : (value === "bandwidth" ? -1 : 1) * numberOf(cell)!;
    return cells
      .filter((cell) => numberOf(cell) && !cell.isSlight && (value === "size" || !isModelled(cell)))
      .sort((a, b) => weight(b) - weight(a))
      .slice(0, MOST_LISTED);
  }, [cells, value, isCompared]);
  if (value === "transport") return null;
  if (!listed.length) {
    return cells.length && cells.every(isModelled) ? (
      <p class="hint">
        Every cell is modelled from its collective's usual algorithm, so it says nothing of any one
        link. A source that times transfers measures them.
      </p>
    ) : null;
  }
  const heading = isCompared ? "Largest changes" : HEADINGS[value];
  return (
    <div class="matrix-outstanding">
      <h3>
        {heading} <small>{VALUE_TEXTS[value].unit}</small>
      </h3>
      <ol aria-label={heading}>
        {listed.map((cell) => (
          <li key={`${cell.x} ${cell.y}`}>
            <button class="link" title={cellName(cell)} onClick={() => props.onPick(cell)}>
              {cellName(cell)}
            </button>
            <span class="number">
              {isCompared ? signed(cell.difference) : quantity(numberOf(cell), "")}
            </span>
          </li>
        ))}
      </ol>
    </div>
  );
}

const FIGURES = [
  { name: "bandwidth_gb_s", title: "Bandwidth", unit: "GB/s" },
  { name: "size_mb", title: "Size", unit: "MB" },
  { name: "time_ms", title: "Time", unit: "ms" },
  { name: "transport", title: "Transport" },
  { name: "basis", title: "Basis" },
  { name: "pattern", title: "Pattern" },
  { name: "op_name", title: "Operator" },
  { name: "step", title: "Step" },
  { name: "src_host", title: "Source" },
  { name: "dst_host", title: "Destination" },
];

function OneSide({ row }: { row: Joined }) {
  const facts = FIGURES.map(({ name, title, unit }) => {
    const figure = row[name];
    if (unit) return [title, quantity(figure as number | null, unit)] as const;
    return [title, figure == null ? null : visible(String(figure))] as const;
  });
  const transfers = row.count == null ? null : count(Number(row.count));
  return <Facts facts={[...facts, ["Count", transfers]]} />;
}

/** `question` is the matrix's, without its range and its ranks. */
export function CellDetails(props: { cell: Cell; question: Patch }) {
  const { cell, question } = props;
  const ends = { src: cell.src.ranks, dst: cell.dst.ranks };
  const answer = useView<Joined>("matrix", { ...question, ...ends }, usePace().refreshMs);
  const link = (row: Joined) => ({
    group: row.group ?? question.group,
    op: row.op_name ?? question.op,
    step: row.step ?? question.step,
    rank: row.src,
  });
  return (
    <div class="matrix-cell" role="group" aria-label="Selected cell">
      <h3>
        {cellName(cell)}
        <button class="link" onClick={() => setParams({ cell: null })}>
          Close
        </button>
      </h3>
      <Loaded answer={answer} empty="It has no traffic under these filters." hideNotes>
        {([row]) =>
          cell.baseline ? (
            <BothSides label="The cell on both sides" row={row!} figures={FIGURES} />
          ) : (
            <>
              <OneSide row={row!} />
              <Link screen="durations" params={link(row!)}>
                {row!.op_name ? "This operator's durations" : "The source's durations"}
              </Link>
            </>
          )
        }
      </Loaded>
    </div>
  );
}
