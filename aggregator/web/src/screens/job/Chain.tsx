import { Fragment } from "preact";

import { duration, visible } from "../../format";
import { Link } from "../../ui/Link";
import type { Hop, Incident } from "./rows";

function Rank({ rank, incident }: { rank: number; incident: Incident }) {
  const isCause = incident.ranks.includes(rank);
  const place = incident.devices.find((device) => device.rank === rank);
  const where = [
    place?.host && visible(place.host),
    place?.device != null && `device ${place.device}`,
  ];
  const role = isCause ? "Cause" : incident.victims.includes(rank) ? "Victim" : "Waited for";
  return (
    <li class={isCause ? "party cause" : "party"}>
      <small>{role}</small>
      <Link screen="timeline" params={{ rank, step: incident.opened_step }}>
        Rank {rank}
      </Link>
      {where.some(Boolean) && <small>{where.filter(Boolean).join(", ")}</small>}
    </li>
  );
}

function Wait({ hop, incident }: { hop: Hop; incident: Incident }) {
  const call = visible(`${hop.op ?? "a call"}${hop.seq === null ? "" : `#${hop.seq}`}`);
  return (
    <li class="wait">
      <span>waits{hop.wait_ms !== null && <strong> {duration(hop.wait_ms)}</strong>}</span>
      <small>
        in {call}
        {hop.group !== null && (
          <>
            {" of group "}
            <Link screen="durations" params={{ group: hop.group, step: incident.opened_step }}>
              {visible(hop.group)}
            </Link>
          </>
        )}
      </small>
    </li>
  );
}

/** Who waits for whom, from a victim to the cause. */
export function Chain({ incident }: { incident: Incident }) {
  return (
    <ol class="chain" aria-label="Chain of waits">
      {incident.chain.map((hop, index) => (
        <Fragment key={index}>
          {hop.rank !== incident.chain[index - 1]?.waits_for && (
            <Rank rank={hop.rank} incident={incident} />
          )}
          <Wait hop={hop} incident={incident} />
          {hop.waits_for !== null && <Rank rank={hop.waits_for} incident={incident} />}
        </Fragment>
      ))}
    </ol>
  );
}
