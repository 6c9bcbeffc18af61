import type { ColumnInfo } from "../api/client";
import { toJson } from "../api/json";
import { count, plural } from "../format";
import { setParams, useParams } from "../router";
import { spreadsheetText } from "./clipboard";
import { type ColumnSpec, completeColumns, type FullColumn, sorted } from "./columns";
import { CopyButton } from "./controls";

export type { Column, ColumnSpec } from "./columns";

interface Props<Row> {
  /** Its name for screen readers and tests. */
  label: string;
  /** The address holds its order and page as `ID.sort` and `ID.page`. */
  id: string;
  /** An answer's data, or any rows. */
  data: { rows: readonly Row[]; columns?: readonly ColumnInfo[] };
  /** By default, those that the CLI prints. */
  columns?: readonly ColumnSpec<Row>[];
  pageSize?: number;
  isSelected?: (row: Row) => boolean;
}

/** Tests and a reader's pointer find the unrounded value of a number on its cell. */
function exactly(value: unknown): string | undefined {
  return typeof value === "number" || typeof value === "bigint" ? toJson(value) : undefined;
}

function Heading<Row>(props: { column: FullColumn<Row>; order?: string; parameter: string }) {
  const { column, order } = props;
  const [up, down] = [column.name, `-${column.name}`];
  const turns = column.isNumeric ? [down, up] : [up, down];
  const next = turns[turns.indexOf(order ?? "") + 1];
  const text = (
    <>
      {column.title}
      {column.unit && <small> {column.unit}</small>}
    </>
  );
  return (
    <th
      scope="col"
      class={column.isNumeric ? "number" : undefined}
      data-column={column.name}
      title={column.help || undefined}
      aria-sort={order === up ? "ascending" : order === down ? "descending" : undefined}
    >
      {column.hasValues ? (
        <button
          onClick={() =>
            setParams({ [`${props.parameter}.sort`]: next, [`${props.parameter}.page`]: null })
          }
        >
          {text}
        </button>
      ) : (
        text
      )}
    </th>
  );
}

export function Table<Row extends object>(props: Props<Row>) {
  const { id, pageSize = 20 } = props;
  const params = useParams();
  const columns = completeColumns(props.columns, props.data.columns ?? [], props.data.rows);
  const order = params[`${id}.sort`];
  const key = columns.find(({ name }) => order === name || order === `-${name}`);
  const rows = key ? sorted(props.data.rows, key, order !== key.name) : props.data.rows;

  const pages = Math.max(1, Math.ceil(rows.length / pageSize));
  const page = Math.min(pages, Math.max(1, parseInt(params[`${id}.page`] ?? "") || 1));
  const first = (page - 1) * pageSize;
  const shown = rows.slice(first, first + pageSize);
  const turn = (label: string, sign: string, to: number) => (
    <button
      aria-label={label}
      disabled={to < 1 || to > pages || to === page}
      onClick={() => setParams({ [`${id}.page`]: to > 1 && to })}
    >
      {sign}
    </button>
  );

  const asSpreadsheet = () => {
    const copied = columns.filter((column) => column.hasValues);
    const lines = rows.map((row) => copied.map((column) => column.value(row)));
    return spreadsheetText([copied.map((column) => column.name), ...lines]);
  };

  return (
    <div class="table" role="group" aria-label={`${props.label} and its controls`}>
      <div class="scroller">
        <table aria-label={props.label}>
          <thead>
            <tr>
              {columns.map((column) => (
                <Heading key={column.name} column={column} order={order} parameter={id} />
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row, index) => (
              <tr key={index} aria-current={props.isSelected?.(row) || undefined}>
                {columns.map((column) => (
                  <td
                    key={column.name}
                    class={column.isNumeric ? "number" : column.wraps ? "wraps" : undefined}
                    title={exactly(column.value(row))}
                  >
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <footer>
        <span class="hint">
          {pages > 1 && `${count(first + 1)}–${count(first + shown.length)} of `}
          {plural(rows.length, "row")}
        </span>
        {pages > 1 && (
          <span class="segments">
            {turn("First page", "«", 1)}
            {turn("Previous page", "‹", page - 1)}
            {turn("Next page", "›", page + 1)}
            {turn("Last page", "»", pages)}
          </span>
        )}
        <CopyButton label="Copy for a spreadsheet" text={asSpreadsheet} />
      </footer>
    </div>
  );
}
