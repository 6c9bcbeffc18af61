import { useMemo } from "preact/hooks";

import type { Int } from "../../api/json";
import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { Chart, type ChartOption } from "../../chart/Chart";
import { count, quantity, real, visible } from "../../format";
import { seriesColour } from "../../lanes/colours";
import { Legend } from "../../lanes/parts";
import type { Patch } from "../../router";
import { useTheme } from "../../theme";
import { Facts } from "../../ui/controls";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";

interface Traffic {
  link: string | null;
  class: string | null;
  size_mb: number | null;
  time_ms: number | null;
  bandwidth_gb_s: number | null;
  reference_gb_s: number | null;
  reached_percent: number | null;
  packets: number | null;
  large_packet_ratio: number | null;
  basis: string | null;
}

interface Size extends Traffic {
  packet_bytes: Int;
  packet_mb: number;
}

const CLASSES = new Map([
  ["sdma", "SDMA, inside a node"],
  ["rdma", "RDMA, between nodes"],
]);

const linkName = (link: string | null) => (link ? visible(link).toUpperCase() : "Unnamed link");

function PacketChart({ link, all }: { link: string | null; all: Size[] }) {
  const theme = useTheme();
  const [packets, speed] = [seriesColour(theme, 0), seriesColour(theme, 1)];
  const sizes = useMemo(() => all.filter((size) => size.link === link), [all, link]);
  const option = useMemo<ChartOption>(
    () => ({
      grid: { left: 56, right: 56, top: 30, bottom: 44, outerBoundsMode: "none" },
      tooltip: { axisPointer: { type: "shadow" } },
      xAxis: {
        type: "category",
        name: "Packet size (MB)",
        nameLocation: "middle",
        nameGap: 28,
        data: sizes.map((size) => real(size.packet_mb)),
      },
      yAxis: [
        { type: "value", name: "Packets", minInterval: 1 },
        { type: "value", name: "GB/s", splitLine: { show: false } },
      ],
      series: [
        { type: "bar", color: packets, barMaxWidth: 36, data: sizes.map((size) => size.packets) },
        {
          type: "line",
          color: speed,
          yAxisIndex: 1,
          data: sizes.map((size) => size.bandwidth_gb_s),
        },
      ],
    }),
    [sizes, packets, speed],
  );
  const tip = (size: Size | undefined) =>
    size && (
      <Facts
        title={`${count(size.packet_bytes)} bytes`}
        facts={[
          ["Packets", count(size.packets)],
          ["Transit size", quantity(size.size_mb, "MB")],
          ["Transit time", quantity(size.time_ms, "ms")],
          ["Bandwidth", quantity(size.bandwidth_gb_s, "GB/s")],
        ]}
      />
    );
  return (
    <div class="packets">
      <h3>{linkName(link)}</h3>
      <Legend
        entries={[
          ["Packets", packets],
          ["Bandwidth", speed, true],
        ]}
      />
      <Chart
        label={`Packets on ${linkName(link)}`}
        option={option}
        height={220}
        pointAt="axis"
        tip={({ dataIndex }) => tip(sizes[dataIndex])}
      />
    </div>
  );
}

/** What one rank sent over each kind of link, and in which packets. */
export function Bandwidth({ params }: { params: Patch }) {
  const { refreshMs } = usePace();
  const links = useView<Traffic>("bandwidth", params, refreshMs);
  const classes = useView<Traffic>("bandwidth", { ...params, by: "class" }, refreshMs);
  const sizes = useView<Size>("bandwidth", { ...params, by: "size" }, refreshMs);
  const sums = classes.data?.rows.filter((sum) => CLASSES.has(sum.class ?? "")) ?? [];
  const bySize = sizes.data?.rows ?? [];
  const nameOf = (row: Traffic) =>
    sums.includes(row) ? CLASSES.get(row.class!) : linkName(row.link);
  const inOrder = (rows: Traffic[]) => [
    ...sums.flatMap((sum) => [sum, ...rows.filter((row) => row.class === sum.class)]),
    ...rows.filter((row) => !sums.some((sum) => sum.class === row.class)),
  ];
  return (
    <Loaded
      answer={links}
      emptyTitle="No transfers were recorded"
      empty="Bandwidth needs a source that times each transfer, such as NCCL's plugin or Ascend's profiler from Level1 on."
    >
      {(rows, { columns }) => (
        <div class="stack">
          <Table
            label="Bandwidth by link"
            id="links"
            data={{ rows: inOrder(rows), columns }}
            columns={[
              {
                name: "transport",
                title: "Transport type",
                value: nameOf,
                cell: (row) => (
                  <span class={sums.includes(row) ? "sum" : "part"}>{nameOf(row)}</span>
                ),
              },
              { name: "size_mb", title: "Transit size" },
              { name: "time_ms", title: "Transit time" },
              "bandwidth_gb_s",
              "reference_gb_s",
              "reached_percent",
              "packets",
              "large_packet_ratio",
              "basis",
            ]}
          />
          <div class="columns">
            {[...new Set(bySize.map((size) => size.link))].map((link) => (
              <PacketChart key={link} link={link} all={bySize} />
            ))}
          </div>
        </div>
      )}
    </Loaded>
  );
}
