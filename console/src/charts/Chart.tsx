import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { count } from "../ui/format";

/** A null is a gap, and is drawn as one. */
export type Series = { label: string; values: (number | null)[]; isRest?: boolean };

type Props = {
  label: string;
  seconds: number[];
  series: Series[];
  /** The points to shade, by their index in `seconds`. */
  shaded?: number[];
};

const HEIGHT = 220;
export const SERIES_COLOURS = 8;

export const compact = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

function optionsFor(
  container: HTMLElement,
  series: Series[],
  shaded: () => number[],
): uPlot.Options {
  const style = getComputedStyle(container);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = {
    stroke: colour("muted"),
    font: `11px ${style.fontFamily}`,
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  return {
    width: container.clientWidth,
    height: HEIGHT,
    hooks: { drawClear: [(plot) => shade(plot, shaded(), colour("warn-wash"))] },
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_, low, high) => [Math.min(0, low), Math.max(0, high * 1.1) || 1] } },
    axes: [
      { ...axis, space: 90, size: 30, values: (_, ticks) => ticks.map(clockTime) },
      { ...axis, values: (_, ticks) => ticks.map(compact.format) },
    ],
    series: [
      { label: "Time", value: (_, second) => (second == null ? "–" : clockTime(second)) },
      ...series.map(({ label, isRest }, index): uPlot.Series => {
        const stroke = colour(isRest ? "muted" : `series-${index % SERIES_COLOURS}`);
        return {
          label,
          stroke,
          width: 1.75,
          dash: isRest ? [5, 4] : undefined,
          fill: series.length === 1 ? `${stroke}18` : undefined,
          points: { show: true, size: 4, fill: stroke, filter: isolatedPoints },
          value: (_, value) => (value == null ? "–" : Math.abs(value) < 100 ? value : count(value)),
        };
      }),
    ],
  };
}

function shade({ ctx, bbox, data }: uPlot, points: number[], colour: string) {
  const step = bbox.width / Math.max(1, data[0].length - 1);
  ctx.save();
  ctx.fillStyle = colour;
  for (const at of points) {
    const [from, to] = [Math.max(0, (at - 0.5) * step), Math.min(bbox.width, (at + 0.5) * step)];
    ctx.fillRect(bbox.left + from, bbox.top, to - from, bbox.height);
  }
  ctx.restore();
}

function clockTime(second: number) {
  const timeStyle = Math.round(second) % 60 ? "medium" : "short";
  return new Date(second * 1000).toLocaleTimeString("en-GB", { timeStyle });
}

/** A value between two gaps has no line, so it gets a dot. */
function isolatedPoints(plot: uPlot, series: number) {
  const values = Array.from(plot.data[series] ?? []);
  const isIsolated = (at: number) => values[at - 1] == null && values[at + 1] == null;
  return [...values.keys()].filter((at) => values[at] != null && isIsolated(at));
}

export function Chart({ label, seconds, series, shaded = [] }: Props) {
  const latestShaded = useRef(shaded);
  latestShaded.current = shaded;
  const container = useRef<HTMLElement>(null);
  const plot = useRef<uPlot>();
  const [theme, setTheme] = useState("");
  const look = JSON.stringify([theme, series.map((each) => each.label)]);

  useEffect(() => {
    const element = container.current as HTMLElement;
    const options = optionsFor(element, series, () => latestShaded.current);
    const chart = new uPlot(options, [[], ...series.map(() => [])], element);
    const sizes = new ResizeObserver(() =>
      chart.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    const repaint = () => setTheme(document.documentElement.dataset.theme ?? "");
    plot.current = chart;
    sizes.observe(element);
    addEventListener("themechange", repaint);
    return () => {
      removeEventListener("themechange", repaint);
      sizes.disconnect();
      chart.destroy();
    };
  }, [look]);

  useEffect(() => plot.current?.setData([seconds, ...series.map((each) => each.values)]));

  return <figure class="chart" ref={container} aria-label={label} />;
}
