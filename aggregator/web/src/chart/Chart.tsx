import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { useTheme } from "../theme";
import { useTurn } from "../ui/turns";
import { type ChartOption, createChart, type Instance } from "./echarts";
import { type Item, itemCount, type Pixel, pixelOf } from "./items";
import { middleOf, Outlines, type Plane } from "./Plane";
import { Tip } from "./Tip";

export type { ChartOption, Instance, Item };

interface Props {
  /** Its name for screen readers and tests. */
  label: string;
  /** Drawn afresh when it is another object, so make it with useMemo. */
  option: ChartOption;
  height: number;
  /** What to say of the item under the pointer. ECharts' own tooltips are markup, and are not used. */
  tip?: (item: Item) => ComponentChildren;
  /** "axis" takes the nearest item along the axis, which suits lines and stacked bars. */
  pointAt?: "item" | "axis";
  /** A click, or Enter. */
  onPick?: (item: Item) => void;
  /** A right click, or the menu key. The point is in the window; `item` is null beside all items. */
  onMenu?: (item: Item | null, x: number, y: number) => void;
  /** The series that the arrow keys walk, and how many items Down or Right moves on. */
  walk?: { series?: number; rowLength?: number; columnLength?: number };
  plane?: Plane;
}

interface Pointed extends Item {
  /** In the window. */
  at: Pixel;
}

/** Tests find the instance and an item's pixel on the chart's element. */
interface Surface extends HTMLDivElement {
  /** Draws the chart, if it still waits for its turn. */
  drawnChart: () => Instance;
  pixelOf?: (item: Item) => Pixel | null;
}

function itemOf(event: unknown): Item | null {
  const { seriesIndex, dataIndex, componentType } = event as Partial<Item> &
    Record<string, unknown>;
  const isItem =
    seriesIndex != null && dataIndex != null && (componentType ?? "series") === "series";
  return isItem ? { seriesIndex, dataIndex } : null;
}

function countOf(chart: Instance, plane: Plane | undefined, seriesIndex: number): number {
  return plane ? plane.count : itemCount(chart, seriesIndex);
}

function placeOf(chart: Instance, plane: Plane | undefined, item: Item): Pixel | null {
  return plane ? middleOf(plane.boxOf(item.dataIndex)) : pixelOf(chart, item);
}

function withDefaults(option: ChartOption, pointAt: Props["pointAt"]): ChartOption {
  const own = Array.isArray(option.tooltip) ? undefined : option.tooltip;
  const tooltip = { ...own, trigger: pointAt, showContent: false, renderMode: "richText" } as const;
  return {
    animation: false,
    progressive: 0,
    ...option,
    tooltip: pointAt === "axis" ? tooltip : undefined,
  };
}

export function Chart(props: Props) {
  const { option, pointAt, plane } = props;
  const theme = useTheme();
  const surface = useRef<Surface>(null);
  const latest = useRef(props);
  latest.current = props;
  const mouse = useRef<Pixel>([0, 0]);
  const current = useRef<Pointed | null>(null);
  const drawn = useRef<ChartOption | null>(null);
  const [, redraw] = useState<Pointed | null>(null);
  const point = useRef((item: Item | null, at = mouse.current) => {
    current.current = item && { ...item, at };
    redraw(current.current);
  }).current;

  const live = useRef<{ chart: Instance; observer: ResizeObserver } | null>(null);
  const latestTheme = useRef(theme);
  latestTheme.current = theme;

  const create = () => {
    const element = surface.current!;
    const chart = createChart(element, latestTheme.current);
    const byAxis = () => latest.current.pointAt === "axis";
    chart.on("mousemove", (event) => void (byAxis() || point(itemOf(event))));
    chart.on("mouseout", () => void (byAxis() || point(null)));
    chart.on("updateAxisPointer", (event) => void (byAxis() && point(itemOf(event))));
    chart.on("click", (event) => {
      const item = itemOf(event);
      if (item && !byAxis()) latest.current.onPick?.(item);
    });
    const onPlane = (event: { offsetX: number; offsetY: number }) => {
      const dataIndex = latest.current.plane?.itemAt([event.offsetX, event.offsetY]);
      return dataIndex === undefined ? null : { seriesIndex: 0, dataIndex };
    };
    chart.getZr().on("mousemove", (event) => void (latest.current.plane && point(onPlane(event))));
    chart.getZr().on("click", (event) => {
      const item = onPlane(event);
      if (item) latest.current.onPick?.(item);
    });
    const observer = new ResizeObserver(() => {
      const { clientWidth, clientHeight } = element;
      if (clientWidth !== chart.getWidth() || clientHeight !== chart.getHeight()) chart.resize();
    });
    observer.observe(element);
    return { chart, observer };
  };

  const draw = useRef(() => {
    const { option, pointAt } = latest.current;
    const { chart } = (live.current ??= create());
    if (surface.current!.clientHeight !== chart.getHeight()) chart.resize();
    chart.setOption(withDefaults(option, pointAt), { notMerge: true });
    const isNew = drawn.current !== option;
    drawn.current = option;
    const item = current.current;
    if (!item || !isNew) return chart;
    const isThere = item.dataIndex < countOf(chart, latest.current.plane, item.seriesIndex);
    point(isThere ? item : null, item.at);
    return chart;
  }).current;
  const drawnChart = useRef(() => live.current?.chart ?? draw()).current;

  useLayoutEffect(() => {
    surface.current!.drawnChart = drawnChart;
    surface.current!.pixelOf = (item) => placeOf(drawnChart(), latest.current.plane, item);
    return () => {
      live.current?.observer.disconnect();
      live.current?.chart.dispose();
      live.current = null;
    };
  }, [theme, drawnChart]);

  useLayoutEffect(() => void (drawn.current && draw()), [option, pointAt, theme, draw]);
  useTurn(surface, drawnChart);

  useLayoutEffect(() => point(null), [plane?.subject, point]);

  const walkBy = (stride: number, from?: number) => {
    const chart = drawnChart();
    const seriesIndex = props.walk?.series ?? 0;
    const count = countOf(chart, plane, seriesIndex);
    const corner = surface.current!.getBoundingClientRect();
    const start = from ?? (current.current ? current.current.dataIndex + stride : 0);
    const step = current.current || from != null ? stride : 1;
    for (let dataIndex = start; dataIndex >= 0 && dataIndex < count; dataIndex += step) {
      const pixel = placeOf(chart, plane, { seriesIndex, dataIndex });
      if (!pixel) continue;
      if (!plane) {
        chart.dispatchAction({ type: "downplay", seriesIndex });
        chart.dispatchAction({ type: "highlight", seriesIndex, dataIndex });
      }
      return point({ seriesIndex, dataIndex }, [corner.x + pixel[0], corner.y + pixel[1]]);
    }
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.shiftKey || event.ctrlKey || event.altKey || event.metaKey) return;
    const down = props.walk?.rowLength ?? 1;
    const right = props.walk?.columnLength ?? 1;
    const last = countOf(drawnChart(), plane, props.walk?.series ?? 0) - 1;
    const move = (x: number, y: number) => {
      const next = current.current && plane?.neighbour(current.current.dataIndex, x, y);
      walkBy(x * right + y * down, next ?? undefined);
    };
    const act = {
      ArrowLeft: () => move(-1, 0),
      ArrowRight: () => move(1, 0),
      ArrowUp: () => move(0, -1),
      ArrowDown: () => move(0, 1),
      Home: () => walkBy(1, 0),
      End: () => walkBy(-1, last),
      Enter: () => current.current && props.onPick?.(current.current),
      Escape: () => point(null),
    }[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  };

  const onContextMenu = (event: MouseEvent) => {
    if (!props.onMenu) return;
    event.preventDefault();
    const item = current.current;
    point(null);
    props.onMenu(item, ...(item?.at ?? ([event.clientX, event.clientY] as Pixel)));
  };

  // A new option may have fewer items, and they are not counted until it is drawn.
  const pointed = drawn.current === option ? current.current : null;
  const said = pointed && props.tip?.(pointed);
  return (
    <div class="chart">
      <div
        ref={surface}
        role="application"
        aria-roledescription="chart"
        aria-label={props.label}
        tabIndex={0}
        style={{ height: `${props.height}px` }}
        onMouseMoveCapture={(event) => (mouse.current = [event.clientX, event.clientY])}
        onMouseLeave={() => point(null)}
        onBlur={() => point(null)}
        onClick={() => pointAt === "axis" && current.current && props.onPick?.(current.current)}
        onKeyDown={onKeyDown}
        onContextMenu={onContextMenu}
      />
      {plane && <Outlines plane={plane} pointed={pointed?.dataIndex} />}
      {said && (
        <Tip x={pointed.at[0]} y={pointed.at[1]}>
          {said}
        </Tip>
      )}
    </div>
  );
}
