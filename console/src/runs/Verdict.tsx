import type { Api, Column, Row, Run } from "../api/types";
import { Facts } from "../ui/Facts";
import { cellText, count, dateTime, labelOf } from "../ui/format";

const MEANINGS = {
  match: ["good", "The sources agree on every key."],
  mismatch: ["bad", "The sources disagree."],
  inconclusive: [
    "warn",
    "Nothing is known to differ, but not everything could be read with certainty.",
  ],
};

export function Verdict({ run, comparison }: { run: Run; comparison: Api["Comparison"] }) {
  const [tone, meaning] = MEANINGS[comparison.verdict];
  const values = Object.entries(run.request?.values ?? {}).map(
    ([name, value]) => `${name} = ${cellText(value)}`,
  );
  return (
    <div class={`card verdict ${tone}`}>
      <div>
        <h2>{labelOf(comparison.verdict)}</h2>
        <p>{meaning}</p>
        <p class="muted">{[dateTime(run.started_at), ...values].join(" · ")}</p>
      </div>
      <Facts
        look="figures"
        of={{
          "Keys matched": count(comparison.matched),
          Different: count(comparison.different),
          Missing: count(comparison.missing),
          Duplicate: count(comparison.duplicate_keys),
          Unknown: count(comparison.unknown),
        }}
      />
    </div>
  );
}

/**
 * Highlights a row's reason and the cells that differ. After the keys, a check's columns are
 * `reason`, `detail`, `SOURCE.VALUE` for each value and source, and `SOURCE._rows`.
 */
export function differenceClass(columns: Column[]) {
  const reasonAt = columns.findIndex((column) => column.name === "reason");
  const values = columns.map(
    ({ name }, at) => at > reasonAt + 1 && name.slice(name.indexOf(".") + 1),
  );
  return (row: Row, at: number) => {
    const reason = row[reasonAt];
    if (at === reasonAt) return reason === "unknown" ? "unsure" : "differs";
    if (!values[at] || reason === "unknown") return undefined;
    if ((values[at] === "_rows") === (reason === "different")) return undefined;
    const sides = row.filter((_, other) => values[other] === values[at]);
    return new Set(sides.map(cellText)).size > 1 ? "differs" : undefined;
  };
}
