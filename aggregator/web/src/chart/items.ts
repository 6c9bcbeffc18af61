/** Where a chart has drawn its items. ECharts has no public way to ask. */
import type { Instance } from "./echarts";

export interface Item {
  seriesIndex: number;
  dataIndex: number;
}

export type Pixel = [x: number, y: number];

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface Shape {
  getBoundingRect(): Box;
  transformCoordToGlobal(x: number, y: number): Pixel;
}

interface SeriesData {
  indexOfRawIndex(index: number): number;
  getItemGraphicEl(index: number): Shape | undefined;
  getValues(index: number): number[];
}

interface Series {
  getData(): SeriesData;
  getRawData(): { count(): number };
}

interface Insides {
  getModel(): { getSeriesByIndex(index: number): Series | undefined } | undefined;
}

function seriesOf(chart: Instance, index: number): Series | undefined {
  return (chart as unknown as Insides).getModel()?.getSeriesByIndex(index);
}

export function itemCount(chart: Instance, seriesIndex: number): number {
  return seriesOf(chart, seriesIndex)?.getRawData().count() ?? 0;
}

/** The item's middle, from the chart's top left corner. Null if a zoom leaves it out. */
export function pixelOf(chart: Instance, { seriesIndex, dataIndex }: Item): Pixel | null {
  const data = seriesOf(chart, seriesIndex)?.getData();
  const index = data?.indexOfRawIndex(dataIndex) ?? -1;
  if (!data || index < 0) return null;
  const shape = data.getItemGraphicEl(index);
  if (!shape) {
    const [x, y] = chart.convertToPixel({ seriesIndex }, data.getValues(index));
    return Number.isFinite(x) && Number.isFinite(y) ? [x!, y!] : null;
  }
  const box = shape.getBoundingRect();
  return shape.transformCoordToGlobal(box.x + box.width / 2, box.y + box.height / 2);
}
