import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { Chart } from "../../chart/Chart";
import type { Plane } from "../../chart/Plane";
import { useTheme } from "../../theme";
import { CellTip } from "./CellFacts";
import { boxOf, cellAt, layoutOf, optionOf } from "./drawing";
import { type Cell, neighbour, type Picture } from "./picture";
import type { Shades } from "./shades";

interface Props {
  picture: Picture;
  shades: Shades;
  selected: Cell | undefined;
  /** Changes when the picture is of something else, and not when it is only newer. */
  subject: string;
  onPick: (cell: Cell) => void;
}

function Drawn({ picture, shades, selected, room, ...props }: Props & { room: number }) {
  const theme = useTheme();
  const { cells } = picture;
  const layout = useMemo(() => layoutOf(picture, room), [picture, room]);
  const option = useMemo(
    () => optionOf(picture, layout, shades, theme),
    [picture, layout, shades, theme],
  );
  const plane: Plane = {
    subject: props.subject,
    count: cells.length,
    selected: selected && cells.indexOf(selected),
    boxOf: (at) => boxOf(cells[at]!, layout),
    neighbour: (at, right, down) => neighbour(cells, at, right, down),
    itemAt: (pixel) => cellAt(cells, layout, pixel),
  };
  return (
    <div style={{ width: `${layout.width}px` }}>
      <Chart
        label="Matrix"
        option={option}
        height={layout.height}
        plane={plane}
        tip={({ dataIndex }) =>
          cells[dataIndex] && <CellTip cell={cells[dataIndex]} value={picture.value} />
        }
        onPick={({ dataIndex }) => cells[dataIndex] && props.onPick(cells[dataIndex])}
      />
    </div>
  );
}

/** The picture, as large as there is room for. */
export function HeatMap(props: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(0);
  useLayoutEffect(() => {
    const element = frame.current!;
    const observer = new ResizeObserver(() => setRoom(element.clientWidth));
    observer.observe(element);
    setRoom(element.clientWidth);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={frame} class="matrix-frame">
      {room > 0 && <Drawn {...props} room={room} />}
    </div>
  );
}
