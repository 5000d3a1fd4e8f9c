import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { count } from "../ui/format";
import { bandsOf, drawBand } from "./bands";

export type Series = {
  label: string;
  /** A null is a gap, and is drawn as one. */
  values: (number | null)[];
  /** How far each value may be from the truth, if that is known. */
  margins?: (number | null)[];
  isRest?: boolean;
};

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

const figure = (value: number) => (Math.abs(value) < 100 ? String(value) : count(value));

/** `latest` gives the data at the time of drawing, as the options outlive it. */
function optionsFor(
  container: HTMLElement,
  latest: () => { series: Series[]; shaded: number[] },
): uPlot.Options {
  const { series } = latest();
  const style = getComputedStyle(container);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = {
    stroke: colour("muted"),
    font: `11px ${style.fontFamily}`,
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  const strokeOf = (index: number) =>
    colour(series[index]?.isRest ? "muted" : `series-${index % SERIES_COLOURS}`);
  const bands = () => latest().series.map(({ values, margins }) => bandsOf(values, margins));
  function drawBackground(plot: uPlot) {
    shade(plot, latest().shaded, colour("warn-wash"));
    for (const [index, runs] of bands().entries())
      for (const run of runs) drawBand(plot, run, strokeOf(index));
  }
  function range(_: uPlot, low: number, high: number): [number, number] {
    const ends = bands()
      .flat(2)
      .flatMap((interval) => [interval.low, interval.high]);
    return [Math.min(0, low, ...ends), Math.max(0, high, ...ends) * 1.1 || 1];
  }
  return {
    width: container.clientWidth,
    height: HEIGHT,
    hooks: { drawClear: [drawBackground] },
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range } },
    axes: [
      { ...axis, space: 90, size: 30, values: (_, ticks) => ticks.map(clockTime) },
      { ...axis, values: (_, ticks) => ticks.map(compact.format) },
    ],
    series: [
      { label: "Time", value: (_, second) => (second == null ? "–" : clockTime(second)) },
      ...series.map(({ label, isRest, margins }, index): uPlot.Series => {
        const stroke = strokeOf(index);
        return {
          label,
          stroke,
          width: 1.75,
          dash: isRest ? [5, 4] : undefined,
          fill: series.length === 1 && !margins ? `${stroke}18` : undefined,
          points: { show: true, size: 4, fill: stroke, filter: isolatedPoints },
          value: (_, value, __, at) => {
            if (value == null) return "–";
            const margin = latest().series[index]?.margins?.[at ?? -1];
            return margin ? `${figure(value)} ± ${figure(margin)}` : figure(value);
          },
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
  const latest = useRef({ series, shaded });
  latest.current = { series, shaded };
  const container = useRef<HTMLElement>(null);
  const plot = useRef<uPlot>();
  const [theme, setTheme] = useState("");
  const look = JSON.stringify([theme, series.map((each) => [each.label, !each.margins])]);

  useEffect(() => {
    const element = container.current as HTMLElement;
    const options = optionsFor(element, () => latest.current);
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
