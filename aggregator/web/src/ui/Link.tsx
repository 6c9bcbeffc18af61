import type { ComponentChildren } from "preact";

import { go, href, type Patch, useParams } from "../router";

interface Props {
  screen: string;
  params?: Patch;
  class?: string;
  title?: string;
  isCurrent?: boolean;
  children: ComponentChildren;
}

/** A link to a screen. The job, attempt and step go along: see `href`. */
export function Link(props: Props) {
  useParams();
  const address = href(props.screen, props.params);
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(address);
  };
  return (
    <a
      href={address}
      class={props.class}
      title={props.title}
      aria-current={props.isCurrent ? "page" : undefined}
      onClick={follow}
    >
      {props.children}
    </a>
  );
}
