/** The parts of ECharts that the page uses. Only these are bundled. */
import { BarChart, CustomChart, LineChart } from "echarts/charts";
import {
  DataZoomComponent,
  GridComponent,
  LegendComponent,
  MarkAreaComponent,
  MarkLineComponent,
  TooltipComponent,
  VisualMapComponent,
} from "echarts/components";
import { type EChartsType, init, use as register } from "echarts/core";
import { CanvasRenderer } from "echarts/renderers";

import type { Theme } from "../theme";

export type { EChartsOption as ChartOption } from "echarts";
export type { EChartsType as Instance };

register([
  BarChart,
  CustomChart,
  LineChart,
  DataZoomComponent,
  GridComponent,
  LegendComponent,
  MarkAreaComponent,
  MarkLineComponent,
  TooltipComponent,
  VisualMapComponent,
  CanvasRenderer,
]);

function styleOf(theme: Theme): object {
  const lineStyle = { color: theme.line };
  const textStyle = { color: theme.muted };
  const axis = {
    axisLine: { lineStyle },
    axisTick: { lineStyle },
    axisLabel: { ...textStyle, hideOverlap: true },
    nameTextStyle: textStyle,
    splitLine: { lineStyle },
  };
  return {
    darkMode: theme.isDark,
    color: theme.series,
    textStyle: { color: theme.text, fontFamily: theme.font },
    categoryAxis: axis,
    valueAxis: axis,
    logAxis: axis,
    timeAxis: axis,
    legend: { textStyle: { color: theme.text }, inactiveColor: theme.line },
    visualMap: { textStyle },
    dataZoom: {
      textStyle,
      borderColor: theme.line,
      backgroundColor: theme.sunken,
      fillerColor: `${theme.accent}30`,
      handleStyle: { color: theme.surface, borderColor: theme.muted },
      moveHandleStyle: { color: theme.muted },
    },
  };
}

export function createChart(element: HTMLElement, theme: Theme): EChartsType {
  return init(element, styleOf(theme));
}
