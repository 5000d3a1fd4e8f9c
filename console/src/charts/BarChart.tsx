import { useState } from "preact/hooks";
import { dateTime } from "../ui/format";
import { compact } from "./Chart";

/** The names of the parts and of the mark are classes, which give their colours. */
export type Bar = {
  href: string;
  time: string;
  text: string;
  /** From the bottom up. */
  parts: Record<string, number>;
  /** Drawn whatever the height, to tell apart the reasons for an empty bar. */
  mark?: string;
};

type Props = { label: string; bars: Bar[]; legend: Record<string, string> };

const TIME_LABELS = 6;
const MIN_SLOTS = 24;
const DAY_MS = 86_400_000;

const heightOf = (bar: Bar) => Object.values(bar.parts).reduce((sum, part) => sum + part, 0);

/** A round number whose half is whole too. */
function axisTop(highest: number) {
  const unit = 10 ** Math.max(0, Math.floor(Math.log10(highest || 1)));
  return ([1, 2, 4, 6, 8, 10].find((n) => n * unit >= Math.max(2, highest)) ?? 10) * unit;
}

function timeFormat(bars: Bar[]) {
  const span = Date.parse(bars.at(-1)?.time ?? "") - Date.parse(bars[0]?.time ?? "");
  const clock = { hour: "2-digit", minute: "2-digit" } as const;
  const day = { day: "numeric", month: "short" } as const;
  return new Intl.DateTimeFormat(undefined, span < DAY_MS ? clock : day);
}

/** Stacked bars, one for each event and each a link. They are evenly spaced, whatever their times. */
export function BarChart({ label, bars, legend }: Props) {
  const [pointedAt, pointAt] = useState<string>();
  const top = axisTop(Math.max(0, ...bars.map(heightOf)));
  const slots = Math.max(MIN_SLOTS, bars.length);
  const labelEvery = Math.ceil(slots / TIME_LABELS);
  const format = timeFormat(bars);
  const described = bars.find((bar) => bar.href === pointedAt) ?? bars.at(-1);
  const describe = (bar: Bar) => `${dateTime(bar.time)}: ${bar.text}`;
  const isUsed = (name: string) => bars.some((bar) => bar.mark === name || bar.parts[name]);
  return (
    <figure class="bar-chart" aria-label={label}>
      <div class="scale" aria-hidden="true">
        {[top, top / 2, 0].map((tick) => (
          <span key={tick}>{compact.format(tick)}</span>
        ))}
      </div>
      <div class="bars" style={{ gridTemplateColumns: `repeat(${slots}, minmax(0, 1fr))` }}>
        {bars.map((bar, index) => (
          <a
            key={bar.href}
            href={bar.href}
            class={bar.mark}
            aria-label={describe(bar)}
            onMouseEnter={() => pointAt(bar.href)}
            onMouseLeave={() => pointAt(undefined)}
            onFocus={() => pointAt(bar.href)}
          >
            {Object.entries(bar.parts).map(
              ([name, part]) =>
                part > 0 && (
                  <i key={name} class={name} style={{ height: `${(100 * part) / top}%` }} />
                ),
            )}
            {index % labelEvery === 0 && <small>{format.format(new Date(bar.time))}</small>}
          </a>
        ))}
      </div>
      <figcaption class="row">
        {Object.entries(legend).map(
          ([name, text]) =>
            isUsed(name) && (
              <span key={name} class="key">
                <i class={name} /> {text}
              </span>
            ),
        )}
        <span class="reading muted">{described && describe(described)}</span>
      </figcaption>
    </figure>
  );
}
