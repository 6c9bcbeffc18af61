/** What stands in the place of an answer, or qualifies it. Each says what to do. */
import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";

import type { ApiError, ViewData } from "../api/client";
import { type Answer, refreshAll } from "../api/useView";
import { navigate, route } from "../router";
import { reworded } from "./wording";

export function State(props: {
  kind: "loading" | "empty" | "error";
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="state" data-state={props.kind} role={props.kind === "error" ? "alert" : "status"}>
      <strong>{props.title}</strong>
      <div>{props.children}</div>
    </div>
  );
}

export function Failure({ error }: { error: ApiError }) {
  if (error.status === 0) {
    return (
      <State kind="error" title="No answer">
        This fills in when the aggregator is back.
      </State>
    );
  }
  const isAsked = error.status === 400 || error.status === 404;
  const clear = () => navigate(route.value.screen, { attempt: "", step: "" });
  return (
    <State kind="error" title={reworded(error.message)}>
      {isAsked ? (
        <>
          Choose something else above, or <button onClick={clear}>Clear the filters</button>
        </>
      ) : (
        <>
          {error.status === 504 ? "Choose fewer steps, or " : "See the aggregator's log, or "}
          <button onClick={refreshAll}>Try again</button>
        </>
      )}
    </State>
  );
}

/** Notes that the screen shows higher up, which the parts inside do not repeat. */
export const NotesAbove = createContext<readonly string[]>([]);

/** What the server says of an answer, such as that records were lost or a shard is down. */
export function Notes({ notes }: { notes: readonly string[] | undefined }) {
  const above = useContext(NotesAbove);
  const fresh = [...new Set(notes)].filter((note) => !above.includes(note));
  if (!fresh.length) return null;
  return (
    <ul class="notes" aria-label="Notes">
      {fresh.map((note) => (
        <li key={note} class={note.startsWith("incomplete: ") ? "incomplete" : undefined}>
          {reworded(note)}
        </li>
      ))}
    </ul>
  );
}

interface Props<Row> {
  answer: Answer<Row>;
  /** Why there may be no rows, and what to do then. Without it, the children draw no rows. */
  empty?: ComponentChildren;
  emptyTitle?: string;
  /** For an answer whose notes another part shows. */
  hideNotes?: boolean;
  children: (rows: Row[], data: ViewData<Row>) => ComponentChildren;
}

/** Draws an answer with its notes, or else the state that it is in. */
export function Loaded<Row>(props: Props<Row>) {
  const { data, error, loading } = props.answer;
  if (!data && error) return <Failure error={error} />;
  if (!data) {
    return (
      <State kind="loading" title="Loading">
        A long job takes a while. Fewer steps come sooner.
      </State>
    );
  }
  return (
    <div class="loaded" aria-busy={loading}>
      {data.rows.length || !props.empty ? (
        props.children(data.rows, data)
      ) : (
        <State kind="empty" title={props.emptyTitle ?? "Nothing to show"}>
          {props.empty}
        </State>
      )}
      {error && error.status !== 0 && (
        <Notes notes={[`incomplete: not refreshed: ${error.message}`]} />
      )}
      {!props.hideNotes && <Notes notes={data.notes} />}
    </div>
  );
}
