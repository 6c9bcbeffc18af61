/** What stands around a picture, on either screen. */
import { usePace } from "../api/pace";
import { count, plural, visible } from "../format";
import { Facts } from "../ui/controls";
import { zoomBy } from "./gestures";
import type { Action } from "./Menu";
import { type Bar, exactMs, findSpot, type Spot } from "./model";
import { lengthOf } from "./range";
import { FRESH, type Picture } from "./usePicture";

export function ZoomButtons({ picture }: { picture: Picture }) {
  const isWhole = lengthOf(picture.time) === picture.span;
  const isEmpty = !picture.lanes.length;
  return (
    <span class="segments" role="group" aria-label="Zoom">
      <button aria-label="Zoom out" disabled={isWhole} onClick={() => zoomBy(picture, -1)}>
        −
      </button>
      <button aria-label="Zoom in" disabled={isEmpty} onClick={() => zoomBy(picture, 1)}>
        +
      </button>
      <button disabled={isWhole} onClick={() => picture.setTime([0, picture.span])}>
        Fit
      </button>
    </span>
  );
}

/** Says whether the picture follows a running job. */
function Following({ picture }: { picture: Picture }) {
  if (!usePace().runs) return null;
  if (!picture.isHeld) return <span class="chip">Live</span>;
  return (
    <span class="chip">
      Paused
      <button class="link" onClick={() => picture.set(FRESH)}>
        Follow the job
      </button>
    </span>
  );
}

/** Says where the picture holds less than the filters take, or lacks what it was to find. */
export function Narrowing({ picture, step: asked }: { picture: Picture; step: unknown }) {
  const { shown, within, find } = picture.state;
  const steps = picture.params.step === asked ? "" : String(picture.params.step ?? "");
  const parts = [
    steps && `${steps.includes(":") ? "steps" : "step"} ${steps.replace(":", "–")}`,
    within && `group ${within}`,
  ].filter(Boolean);
  const isLost = find && !picture.answer.loading && !findSpot(picture.lanes, (bar) => bar.found);
  return (
    <>
      {isLost && <span class="chip">{visible(find)} is not in what is drawn</span>}
      {parts.length > 0 && (
        <span class="chip">
          Only {visible(parts.join(", "))}
          {(shown ?? within) && (
            <button class="link" onClick={() => picture.set(FRESH)}>
              Reset
            </button>
          )}
        </span>
      )}
      <Following picture={picture} />
    </>
  );
}

type Entry = readonly [name: string, colour: string, isLine?: boolean];

export function Legend({ entries }: { entries: readonly Entry[] }) {
  if (!entries.length) return null;
  return (
    <ul class="swatches" aria-label="Legend">
      {entries.map(([name, colour, isLine]) => (
        <li key={name} class={isLine ? "line" : undefined} style={{ "--colour": colour }}>
          {visible(name)}
        </li>
      ))}
    </ul>
  );
}

export function ActionButtons({ actions }: { actions: readonly Action[] }) {
  return (
    <div class="actions">
      {actions.map(
        ({ text, run }) =>
          run && (
            <button key={text} onClick={run}>
              {text}
            </button>
          ),
      )}
    </div>
  );
}

export function elapsedText(bar: Bar): string {
  if (bar.elapsed_ns !== undefined) return exactMs(bar.elapsed_ns);
  return bar.pending ? "Still pending" : "Not timed";
}

export function BarFacts({ spot: { lane, bar } }: { spot: Spot }) {
  if (bar.merged) {
    return (
      <Facts
        title={`${count(bar.merged)} merged: click to zoom in`}
        facts={[
          ["Rank ID", lane.rank],
          ["Start time", exactMs(bar.start_ns)],
          [`Sum of ${plural(bar.merged, "length")}`, exactMs(bar.total_ns)],
          ["Longest", visible(bar.name)],
        ]}
      />
    );
  }
  return (
    <Facts
      title={visible(bar.name)}
      facts={[
        ["Rank ID", lane.rank],
        ["Start time", exactMs(bar.start_ns)],
        ["Elapsed time", elapsedText(bar)],
        ["Group", bar.group && visible(bar.group)],
        ["Step", bar.step?.toString()],
        ["Peer", bar.peer],
        ["On its own clock", bar.started_at === undefined ? null : `${bar.started_at} ns`],
      ]}
    />
  );
}
