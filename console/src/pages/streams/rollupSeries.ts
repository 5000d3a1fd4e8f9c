/** A rollup's rows as lines. */
import type { Api, Row } from "../../api/types";
import { SERIES_COLOURS, type Series } from "../../charts/Chart";
import { cellText } from "../../ui/format";

const ZERO_WHEN_EMPTY = ["count", "sum", "distinct"];

/** A measure, or one quantile of it. */
export type Figure = { measure: string; quantile?: string };

export function figuresOf(rollup: Api["Rollup"], { columns, rows }: Api["RollupRows"]) {
  const figures = Object.entries(rollup.measures).flatMap(
    ([measure, { op }]): [string, Figure][] => {
      if (op !== "quantiles") return [[measure, { measure }]];
      const at = columns.findIndex((column) => column.name === measure);
      const quantiles = Object.keys(rows.find((row) => row[at])?.[at] ?? {});
      return quantiles.map((quantile) => [`${measure} ${quantile}`, { measure, quantile }]);
    },
  );
  return new Map(figures);
}

export function seriesOf(rollup: Api["Rollup"], reply: Api["RollupRows"], figure: Figure) {
  const columnIndex = (name: string) => reply.columns.findIndex((column) => column.name === name);
  const [minuteAt, otherAt, valueAt] = [
    columnIndex("minute"),
    columnIndex("is_other"),
    columnIndex(figure.measure),
  ];
  const groupsAt = (rollup.group_by ?? []).map(columnIndex);
  const valueIn = (row: Row) => {
    const cell = row[valueAt] as Record<string, unknown> | null;
    const value = figure.quantile ? cell?.[figure.quantile] : cell;
    return value !== null && Number.isFinite(Number(value)) ? Number(value) : null;
  };

  type Line = { label: string; weight: number; points: Map<number, number | null> };
  const other: Line = { label: "other", weight: 0, points: new Map() };
  const lines = new Map<string, Line>();
  for (const row of reply.rows) {
    const group = groupsAt.map((at) => row[at]);
    const key = JSON.stringify(group);
    const label = group.map(cellText).join(" · ") || figure.measure;
    const line = row[otherAt] ? other : (lines.get(key) ?? { label, weight: 0, points: new Map() });
    if (line !== other) lines.set(key, line);
    line.points.set(Date.parse(String(row[minuteAt])), valueIn(row));
    line.weight += Math.abs(valueIn(row) ?? 0);
  }

  const steps = reply.coverage.map((step) => ({
    at: Date.parse(step.minute),
    isWatched: step.seconds > 0,
  }));
  const emptyValue = ZERO_WHEN_EMPTY.includes(rollup.measures[figure.measure]?.op ?? "") ? 0 : null;
  const drawn = (line: Line): Series => ({
    label: line.label,
    isRest: line === other,
    values: steps.map(({ at, isWatched }) => {
      if (line.points.has(at)) return line.points.get(at) ?? null;
      // Where there is an `other`, a group without a row may be inside it.
      return isWatched && !other.points.has(at) ? emptyValue : null;
    }),
  });
  const largest = [...lines.values()]
    .sort((one, two) => two.weight - one.weight)
    .slice(0, SERIES_COLOURS);
  largest.sort((one, two) => one.label.localeCompare(two.label)); // so that each keeps its colour
  return {
    seconds: steps.map((step) => step.at / 1000),
    series: [...largest, ...(other.points.size ? [other] : [])].map(drawn),
    groupsNotDrawn: lines.size - largest.length,
  };
}
