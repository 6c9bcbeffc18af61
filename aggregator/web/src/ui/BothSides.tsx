/** Figures of a baseline and of the job that is compared with it, side by side. */
import "./both-sides.css";

import { count, real, UNKNOWN, visible } from "../format";

type Figure = number | bigint | string | null | undefined;

/** A row of a view with a baseline: X, baseline_X and diff_X. */
export type Joined = Readonly<Record<string, Figure>>;

export interface JoinedFigure {
  name: string;
  title: string;
  unit?: string;
}

export function signed(value: number | null | undefined): string {
  return `${value != null && value > 0 ? "+" : ""}${real(value)}`;
}

function textOf(figure: Figure, unit: string | undefined, isReal: boolean): string {
  if (figure == null) return UNKNOWN;
  if (typeof figure === "string") return visible(figure);
  return isReal ? real(Number(figure)) : unit ? count(figure) : String(figure);
}

/** Figures that neither side has are left out. */
export function BothSides(props: { label: string; row: Joined; figures: readonly JoinedFigure[] }) {
  const { row } = props;
  const known = props.figures.filter(({ name }) => (row[name] ?? row[`baseline_${name}`]) != null);
  const hasChanges = known.some(({ name }) => `diff_${name}` in row);
  return (
    <table class="both-sides" aria-label={props.label}>
      <thead>
        <tr>
          <td data-column="figure" />
          {["Baseline", "Comparison", ...(hasChanges ? ["Change"] : [])].map((title) => (
            <th key={title} scope="col" class="number" data-column={title.toLowerCase()}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {known.map(({ name, title, unit }) => {
          const isReal = `diff_${name}` in row;
          return (
            <tr key={name}>
              <th scope="row">
                {title}
                {unit && <small> {unit}</small>}
              </th>
              <td class="number">{textOf(row[`baseline_${name}`], unit, isReal)}</td>
              <td class="number">{textOf(row[name], unit, isReal)}</td>
              {hasChanges && (
                <td class="number change">
                  {isReal && signed(row[`diff_${name}`] as number | null)}
                </td>
              )}
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
