import { short } from "../../format";
import { isModelled, type Picture, VALUE_TEXTS } from "./picture";
import type { Shades } from "./shades";

function Key(props: { colour?: string; class?: string; children: string }) {
  return (
    <li>
      <i class={props.class} style={{ backgroundColor: props.colour }} />
      {props.children}
    </li>
  );
}

export function Legend(props: { picture: Picture; shades: Shades; hasRange: boolean }) {
  const { picture, shades } = props;
  const { title, unit } = VALUE_TEXTS[picture.value];
  const unknown = shades.colours.length - 1;
  const hasUnknown = picture.cells.some((cell) => shades.shadeOf(cell) === unknown);
  const hasKnown = picture.cells.some((cell) => shades.shadeOf(cell) < unknown - 1);
  const signed = (tick: number) => `${picture.isCompared && tick > 0 ? "+" : ""}${short(tick)}`;
  const gradient = `linear-gradient(to right, ${shades.colours.slice(0, -2).join(", ")})`;
  return (
    <div class="matrix-legend" role="group" aria-label="Legend">
      <h3>
        {picture.isCompared ? `Change in ${title.toLowerCase()}` : title}{" "}
        <small>
          {unit}
          {shades.isLogarithmic && ", logarithmic"}
        </small>
      </h3>
      {shades.ticks && hasKnown && (
        <div class="gradient">
          <i style={{ backgroundImage: gradient }} />
          {shades.ticks.map((tick, index) => (
            <span key={index}>
              {shades.isLogarithmic && !index && "≤ "}
              {signed(tick)}
            </span>
          ))}
        </div>
      )}
      <ul>
        {shades.kinds.map((kind, index) => (
          <Key key={kind} colour={shades.colours[index]}>
            {kind}
          </Key>
        ))}
        {picture.cells.some(isModelled) && <Key class="hatched">Modelled, not measured</Key>}
        {picture.cells.some((cell) => cell.isSlight) && (
          <Key colour={shades.colours[unknown - 1]}>Too few bytes to tell</Key>
        )}
        {hasUnknown && (
          <Key colour={shades.colours[unknown]}>
            {picture.isCompared ? "One side lacks this figure" : "Traffic without this figure"}
          </Key>
        )}
        <Key>{props.hasRange ? "Nothing in the range" : "No traffic"}</Key>
      </ul>
    </div>
  );
}
