import { useMemo } from "preact/hooks";

import { visible } from "../../format";
import { typeColour } from "../../lanes/colours";
import { zoomTo } from "../../lanes/gestures";
import { Lanes } from "../../lanes/Lanes";
import type { Action } from "../../lanes/Menu";
import { type Bar, callOf, exactMs, type Lane, type Spot } from "../../lanes/model";
import type { Look } from "../../lanes/paint";
import {
  ActionButtons,
  BarFacts,
  elapsedText,
  Legend,
  Narrowing,
  ZoomButtons,
} from "../../lanes/parts";
import { select, selectedIn } from "../../lanes/selection";
import { FRESH, type Picture, usePicture } from "../../lanes/usePicture";
import { type Patch, setParams, useParams } from "../../router";
import { useTheme } from "../../theme";
import { Checkbox } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { showInTimeline, THUMBNAIL } from "./jumps";

interface Props {
  title?: string;
  hint?: string;
  /** The job and the filters. */
  params: Patch;
  /** Goes before its names in the address, for a screen that has two. */
  prefix?: string;
  /** Told of each click on an operation, and with null of one beside them all. */
  onSelect?: (op: (Bar & { rank: number }) | null) => void;
}

const HINT =
  "A rank that comes late has the short bar. Ctrl and the wheel zoom, Shift and the arrows pan, and a right click aligns.";

const MOST_RANKS = 32;
const MOST_TYPES = 12;

const weigh = () => 1;

function heightOf(lanes: readonly Lane[]): number {
  const rows = Math.max(...lanes.slice(0, MOST_RANKS).map((lane) => lane.rows ?? 1));
  if (lanes.length >= MOST_RANKS) return 16 * MOST_RANKS;
  return lanes.length * Math.min(12 + 18 * rows, Math.floor((16 * MOST_RANKS) / lanes.length));
}

function heading({ rank, host }: Lane) {
  return (
    <>
      <b>Rank {rank}</b>
      {host && <small title={visible(host)}>{visible(host)}</small>}
    </>
  );
}

function actionsFor(picture: Picture, spot: Spot | null): Action[] {
  const op = spot && !spot.bar.merged ? { ...spot.bar, rank: spot.lane.rank } : null;

  return [
    { text: "Find in Timeline", run: op && (() => showInTimeline(picture.params, op)) },
    {
      text: "Align on this operator",
      run:
        op && !op.pending && !op.anchor
          ? () => picture.set({ align: callOf(op), "align-peer": op.peer })
          : null,
    },
    { text: "Zoom to it", run: spot && (() => zoomTo(picture, spot)) },
    {
      text: "Restore default state",
      run: Object.values(picture.state).some(Boolean) ? () => picture.set(FRESH) : null,
    },
  ];
}

function Selection({ picture, spot }: { picture: Picture; spot: Spot }) {
  const { lane, bar } = spot;
  return (
    <div class="selection" role="group" aria-label="Selected operator">
      <p>
        <strong>{visible(bar.name)}</strong> on rank {lane.rank}
        <span class="hint">
          Start {exactMs(bar.start_ns)} · Elapsed {elapsedText(bar)}
        </span>
      </p>
      <ActionButtons actions={actionsFor(picture, spot).slice(0, -1)} />
    </div>
  );
}

function Drawing(props: Props & { picture: Picture; label: string }) {
  const { picture } = props;
  const { lanes, state } = picture;
  const theme = useTheme();
  const selected = selectedIn(picture);
  const { type, seq, group } = selected?.bar ?? {};
  const look = useMemo<Look>(
    () => ({
      colour: (bar) => typeColour(theme, bar.type),
      standsOut: type
        ? (bar) => bar.type === type && bar.seq === seq && bar.group === group
        : undefined,
    }),
    [theme, type, seq, group],
  );
  const legend = useMemo(() => {
    const types = new Set(lanes.flatMap((lane) => lane.bars?.map((bar) => bar.type) ?? []));
    return [...types]
      .sort()
      .slice(0, MOST_TYPES)
      .map((each) => [each, typeColour(theme, each)] as const);
  }, [lanes, theme]);
  const anchor = lanes.flatMap((lane) => lane.bars?.find((bar) => bar.anchor) ?? [])[0];

  return (
    <>
      <div class="above-lanes">
        <Legend entries={legend} />
        {state.align && <span class="chip">Aligned on {visible(anchor?.name ?? state.align)}</span>}
        <Narrowing picture={picture} step={props.params.step} />
      </div>
      <Lanes
        label={props.label}
        lanesLabel="Ranks"
        picture={picture}
        look={look}
        weigh={weigh}
        height={heightOf(picture.answer.data!.rows)}
        heading={heading}
        tip={(spot) => <BarFacts spot={spot} />}
        selected={selected}
        onSelect={(spot) => {
          select(picture, spot);
          props.onSelect?.(spot && { ...spot.bar, rank: spot.lane.rank });
        }}
        actions={(spot) => actionsFor(picture, spot)}
      />
      {selected && <Selection picture={picture} spot={selected} />}
    </>
  );
}

/** Each rank's operations over time. */
export function Thumbnail(props: Props) {
  const { prefix = "", title = THUMBNAIL } = props;
  const clocks = useParams()[`${prefix}clocks`];
  const picture = usePicture({ ...props.params, clocks }, prefix, MOST_RANKS);
  const reset = actionsFor(picture, null).at(-1)!;
  const setClocks = (isAligned: boolean) =>
    setParams({ [`${prefix}clocks`]: !isAligned && "raw", [`${prefix}zoom`]: null });
  return (
    <Panel
      title={title}
      hint={props.hint ?? HINT}
      actions={
        <>
          <Checkbox label="Correct clocks" value={clocks !== "raw"} onChange={setClocks} />
          <ZoomButtons picture={picture} />
          <button disabled={!reset.run} onClick={reset.run ?? undefined}>
            Restore
          </button>
        </>
      }
    >
      <Loaded
        answer={picture.answer}
        emptyTitle="No operators to draw"
        empty="Choose another step or group. A source that holds only totals has no times to draw."
      >
        {() => <Drawing {...props} picture={picture} label={title} />}
      </Loaded>
    </Panel>
  );
}
