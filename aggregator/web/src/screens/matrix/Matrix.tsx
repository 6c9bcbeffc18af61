import "./matrix.css";

import { useMemo, useRef } from "preact/hooks";

import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { type Patch, setParams, toQuery, useChoice, useParams } from "../../router";
import { useTheme } from "../../theme";
import { Panel } from "../../ui/Panel";
import { Loaded, State } from "../../ui/State";
import type { JobScope } from "..";
import { CellDetails, Outstanding } from "./CellFacts";
import { Filters, FOLDS, RankRange, VisibleRange, WHOLE } from "./Controls";
import { HeatMap } from "./HeatMap";
import { Legend } from "./Legend";
import { Links } from "./Links";
import { type Cell, cellKey, isFolded, type Line, pictureOf, ranksText, VALUES } from "./picture";
import { shadesOf } from "./shades";

/** The table has every figure of every cell, so it is for a part of a large job. */
const MOST_LINKS = 4096;

function open(cell: Cell): void {
  const [src, dst] = [cell.src.ranks, cell.dst.ranks];
  setParams(isFolded(cell) ? { ...WHOLE, src, dst, by: null } : { cell: cellKey(src, dst) });
}

function numberOr(text: string | undefined): number | null {
  return text ? Number(text) : null;
}

function Part({ src, dst }: { src?: string; dst?: string }) {
  if (!src && !dst) return null;
  const name = (ranks?: string) => (ranks ? `ranks ${ranksText(ranks)}` : "all ranks");
  return (
    <>
      <span class="hint matrix-part">
        From {name(src)} to {name(dst)}
      </span>
      <button onClick={() => setParams(WHOLE)}>Show the whole matrix</button>
    </>
  );
}

function NoCells(props: { hasRange: boolean }) {
  return (
    <State kind="empty" title={props.hasRange ? "No cell is in the visible range" : "No traffic"}>
      {props.hasRange ? "Widen the range, or clear it." : "Choose other steps, or fewer filters."}
    </State>
  );
}

/** `scope` names the job and its steps, and for a comparison the baseline and its steps too. */
export function MatrixOf({ scope }: { scope: Patch }) {
  const theme = useTheme();
  const { group, op, pick, inner, src, dst, cell: key, ...params } = useParams();
  const [value] = useChoice("value", VALUES);
  const [fold] = useChoice("by", FOLDS);
  const [min, max] = value === "transport" ? [] : [params.min, params.max];
  const isCompared = Boolean(scope.baseline);
  const filters = { ...scope, group, op, pick, inner };
  const shown = { ...filters, value, min, max, src, dst };
  const answer = useView<Line>(
    "heat-map",
    { ...shown, by: fold !== "auto" && fold },
    usePace().refreshMs,
  );

  // Until a new answer comes the old one stays, and is drawn as what it is.
  const answered = useRef({ filters, shown, fold });
  if (!answer.loading) answered.current = { filters, shown, fold };
  const asked = answered.current.shown;
  const rows = answer.data?.rows;
  const picture = useMemo(
    () => pictureOf(rows ?? [], asked.value, isCompared),
    [rows, asked.value, isCompared],
  );
  const shades = useMemo(
    () => shadesOf(picture, theme, numberOr(asked.min)),
    [picture, theme, asked.min],
  );

  const { cells } = picture;
  const hasRange = Boolean(asked.min ?? asked.max);
  const selected = key
    ? cells.find((cell) => !isFolded(cell) && cellKey(cell.src.ranks, cell.dst.ranks) === key)
    : undefined;
  const isOfRanks = rows?.every((line) => line.rank_count === 1);
  const hint = isOfRanks
    ? "Each cell is what one rank sent to another. Select one for all its figures."
    : "Each cell sums what the ranks of one line sent to those of another. Open one for its ranks.";
  return (
    <>
      <Panel title="Matrix" hint={rows && hint} actions={<Part src={src} dst={dst} />}>
        <Filters scope={scope} />
        <div class="matrix">
          <Loaded answer={answer}>
            {() =>
              cells.length ? (
                <HeatMap
                  {...{ picture, shades, selected }}
                  subject={toQuery({ ...asked, by: answered.current.fold })}
                  onPick={open}
                />
              ) : (
                <NoCells hasRange={hasRange} />
              )
            }
          </Loaded>
          <aside aria-label="Beside the matrix">
            {cells.length > 0 && <Legend {...{ picture, shades, hasRange }} />}
            <VisibleRange value={value} isCompared={isCompared} />
            <RankRange />
            {selected && <CellDetails cell={selected} question={answered.current.filters} />}
            <Outstanding picture={picture} onPick={open} />
          </aside>
        </div>
      </Panel>
      {isOfRanks && cells.length > 0 && cells.length <= MOST_LINKS && (
        <Links question={asked} isCompared={isCompared} selected={key} />
      )}
    </>
  );
}

export function Matrix(scope: JobScope) {
  return <MatrixOf scope={{ ...scope, step: useParams().step }} />;
}
