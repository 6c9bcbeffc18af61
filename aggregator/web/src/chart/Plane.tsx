import "./plane.css";

import type { Pixel } from "./items";

/** In pixels from the chart's top left corner. */
export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

/**
 * Items that are painted as one picture, since a shape for each would take seconds. ECharts knows
 * nothing of them, so this says where they are. They count as the first series.
 */
export interface Plane {
  /** When this changes the items are others, and none is pointed at any more. */
  subject: string;
  count: number;
  itemAt: (pixel: Pixel) => number | undefined;
  boxOf: (dataIndex: number) => Box;
  /** The item that an arrow key leads to. */
  neighbour: (dataIndex: number, right: number, down: number) => number;
  /** One that stays outlined. */
  selected?: number;
}

export function middleOf({ left, top, width, height }: Box): Pixel {
  return [left + width / 2, top + height / 2];
}

export function Outlines({ plane, pointed }: { plane: Plane; pointed: number | undefined }) {
  const outline = (dataIndex: number | undefined, name: string) =>
    dataIndex !== undefined &&
    dataIndex < plane.count && (
      <i class={`outline ${name}`} style={{ ...plane.boxOf(dataIndex) }} />
    );
  return (
    <>
      {outline(plane.selected, "selected")}
      {outline(pointed, "pointed")}
    </>
  );
}
