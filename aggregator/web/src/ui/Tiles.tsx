import type { ComponentChildren } from "preact";

/** A few figures in large type, as [name, value, whether it calls for attention]. */
export function Tiles(props: {
  label: string;
  tiles: readonly (readonly [string, ComponentChildren, boolean?])[];
}) {
  return (
    <dl class="tiles" role="group" aria-label={props.label}>
      {props.tiles.map(([name, value, isBad]) => (
        <div key={name} class={isBad ? "bad" : undefined}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
