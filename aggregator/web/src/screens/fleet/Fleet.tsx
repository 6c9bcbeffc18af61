import { useView } from "../../api/useView";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";

export function Fleet() {
  const jobs = useView<{ job: string }>("jobs", {}, 2000);
  return (
    <Panel title="Jobs">
      <Loaded
        answer={jobs}
        emptyTitle="No jobs yet"
        empty={
          <>
            Start one with <code>commwatch run</code>, or bring a capture in with{" "}
            <code>commwatch import</code>.
          </>
        }
      >
        {(_, data) => <Table label="Jobs" id="jobs" data={data} />}
      </Loaded>
    </Panel>
  );
}
