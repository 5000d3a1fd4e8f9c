/**
 * Reads a check's rows. A comparison has the keys, `reason`, `detail`, `SOURCE.VALUE` for each value
 * and source, and `SOURCE._rows`. An alert has the source's own columns. Both end with `change`.
 */
import type { Column, Row, Run } from "../api/types";
import { cellText } from "../ui/format";
import { isAlert } from "./describe";

export type Key = Record<string, unknown>;

/** A run stored by an earlier release has no `change`. */
export const hasChanges = (run: Run) => !run.columns?.at(-1)?.name.endsWith("._rows");

/** The values are the row's own, so every digit is kept. */
export function keyOf(run: Run, row: Row): Key {
  const { columns = [], comparison } = run;
  // A comparison renames a key called `reason`, so only its position is certain.
  const positionOf = (name: string, nth: number) =>
    isAlert(run) ? columns.findIndex((column) => column.name === name) : nth;
  return Object.fromEntries(
    (comparison?.keys ?? []).map((name, nth) => [name, row[positionOf(name, nth)]]),
  );
}

/** Highlights a comparison's reason and the cells that differ. */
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

/** Highlights the columns that an alert's condition tests. */
export function failureClass({ columns = [], comparison }: Run) {
  return (_: Row, at: number) =>
    comparison?.columns?.includes(columns[at]?.name ?? "") ? "differs" : undefined;
}
