import "./timeline.css";

import { useMemo } from "preact/hooks";

import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { duration, visible } from "../../format";
import { seriesColour, typeColour } from "../../lanes/colours";
import { zoomTo } from "../../lanes/gestures";
import { Lanes } from "../../lanes/Lanes";
import type { Action } from "../../lanes/Menu";
import type { Bar, Lane, Spot } from "../../lanes/model";
import type { Look } from "../../lanes/paint";
import { BarFacts, Legend, Narrowing, ZoomButtons } from "../../lanes/parts";
import { select, selectedIn } from "../../lanes/selection";
import { type Picture, usePicture } from "../../lanes/usePicture";
import { setParams, useParams } from "../../router";
import { type Theme, useTheme } from "../../theme";
import { GroupPicker, OpPicker } from "../../ui/FilterPickers";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import type { JobScope } from "..";
import { findInCommunication } from "../durations/jumps";
import { Details } from "./Details";
import { Download } from "./Download";
import { RankPicker } from "./RankPicker";

const MOST_TRACKS = 24;

/** Places in the theme's series, for the overlap lanes and for the kinds of slice. */
const OVERLAP = new Map([
  ["computing", 2],
  ["communication", 0],
  ["not_overlapped", 5],
  ["free", 7],
]);
const KINDS = new Map([
  ["compute", 2],
  ["transfer", 3],
  ["wait", 1],
]);

function colourOf(theme: Theme, bar: Bar, lane: Lane): string {
  if (lane.kind === "group") return typeColour(theme, bar.type);
  if (lane.kind === "steps") return theme.line;
  return seriesColour(theme, OVERLAP.get(lane.kind) ?? KINDS.get(bar.type));
}

/** In pixels, as long as the usual tracks are in view. */
const weigh = (lane: Lane) => 7 + 17 * Math.max(1, lane.rows ?? 1);

function heading({ kind, title, number, total_ms }: Lane) {
  const plane = number === null ? "Tasks" : `Plane ${number}`;
  return (
    <>
      <span class={kind} title={visible(title)}>
        {kind === "plane" ? plane : visible(title)}
      </span>
      <small>{duration(total_ms)}</small>
    </>
  );
}

function actionsFor(picture: Picture, spot: Spot | null): Action[] {
  const isOp = spot?.lane.kind === "group" && !spot.bar.merged;
  return [
    {
      text: "Find in Communication",
      run: isOp ? () => findInCommunication({ ...spot.bar, rank: spot.lane.rank }) : null,
    },
    { text: "Zoom to it", run: spot && (() => zoomTo(picture, spot)) },
  ];
}

function Tracks({ picture, selected }: { picture: Picture; selected: Spot | null }) {
  const theme = useTheme();
  const { step } = useParams();
  const { lanes } = picture;
  const look = useMemo<Look>(
    () => ({
      colour: (bar, lane) => colourOf(theme, bar, lane),
      hasNames: (lane) => !OVERLAP.has(lane.kind),
    }),
    [theme],
  );
  const legend = useMemo(() => {
    const mixed = lanes.filter((lane) => lane.kind === "plane" || lane.kind === "group");
    const kinds = mixed.flatMap((lane) =>
      (lane.bars ?? []).map((bar) => [bar.type, colourOf(theme, bar, lane)] as const),
    );
    const names = new Map([["task", "other task"]]);
    return [...new Map(kinds)]
      .sort()
      .map(([kind, colour]) => [names.get(kind) ?? kind, colour] as const);
  }, [lanes, theme]);
  return (
    <div class="tracks">
      <div class="above-lanes">
        <Legend entries={legend} />
        <Narrowing picture={picture} step={step} />
      </div>
      <Lanes
        label="Timeline"
        lanesLabel="Tracks"
        picture={picture}
        look={look}
        weigh={weigh}
        height={lanes.slice(0, MOST_TRACKS).reduce((sum, lane) => sum + weigh(lane), 0)}
        heading={heading}
        tip={(spot) => <BarFacts spot={spot} />}
        selected={selected}
        onSelect={(spot) => select(picture, spot)}
        actions={(spot) => actionsFor(picture, spot)}
      />
    </div>
  );
}

function RankTimeline({ scope, rank }: { scope: JobScope; rank: string }) {
  const { step, group, op } = useParams();
  const filters = { ...scope, step, rank, group, op };
  const picture = usePicture({ ...filters, by: "track" }, "", MOST_TRACKS);
  const selected = selectedIn(picture);
  const host = picture.lanes[0]?.host;
  return (
    <>
      <div class="toolbar timeline-filters">
        <RankPicker scope={scope} value={rank} onChange={(next) => setParams({ rank: next })} />
        <GroupPicker
          params={{ ...scope, rank }}
          value={group}
          onChange={(id) => setParams({ group: id })}
        />
        <OpPicker params={filters} value={op} onChange={(name) => setParams({ op: name })} />
        <Download params={picture.params} />
      </div>
      <Panel
        title={`Rank ${visible(rank)}${host ? ` on ${visible(host)}` : ""}`}
        hint="Click a slice for its fields. Ctrl and the wheel zoom, Shift and the arrows pan, and a right click on an operator finds it on all ranks."
        actions={<ZoomButtons picture={picture} />}
      >
        <Loaded
          answer={picture.answer}
          emptyTitle="Nothing to draw"
          empty="Choose another rank or step. A source that holds only totals has no times to draw."
        >
          {() => <Tracks picture={picture} selected={selected} />}
        </Loaded>
      </Panel>
      {selected && !picture.answer.loading && (
        <Details params={picture.params} spot={selected} actions={actionsFor(picture, selected)} />
      )}
    </>
  );
}

/** With no rank in the address, it shows the lowest that has operations, or else the lowest. */
export function Timeline(scope: JobScope) {
  const { rank, group } = useParams();
  const first = { ...scope, "page-size": 1 };
  const busy = useView<{ rank: number }>("durations", rank ? null : { ...first, group });
  const isIdle = busy.data?.rows.length === 0;
  const any = useView<{ rank: number }>("ranks", isIdle ? first : null, usePace().refreshMs);
  const lowest = isIdle ? any : busy;
  const shown = rank ?? lowest.data?.rows[0]?.rank.toString();
  if (shown !== undefined) return <RankTimeline scope={scope} rank={shown} />;
  return (
    <Loaded answer={lowest} empty="No rank has reported yet. This fills in when one does.">
      {() => null}
    </Loaded>
  );
}
