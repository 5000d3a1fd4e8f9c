/**
 * Reads a check's rows. A comparison has the keys, `reason`, `detail`, `SOURCE.VALUE` for each value
 * and source, and `SOURCE._rows`. An alert has the source's own columns. Both end with `change`.
 */
import { isLosslessNumber } from "lossless-json";
import { toJson } from "../api/json";
import type { Column, Row, Run } from "../api/types";
import { cellText } from "../ui/format";
import { isAlert } from "./describe";

export type Key = Record<string, unknown>;

/** A run stored by an earlier release has no `change`. */
export const hasChanges = (run: Run) => !run.columns?.at(-1)?.name.endsWith("._rows");

/** An alert's columns as its source names them. The rows rename one that is called `change`. */
function sourceNames({ columns = [], comparison }: Run) {
  const given = [...(comparison?.keys ?? []), ...(comparison?.columns ?? [])];
  const renamed = given.find((name) => name.toLowerCase() === "change");
  return columns.slice(0, -1).map(({ name }) => (given.includes(name) ? name : renamed));
}

/** The API takes a json object or array as its text. */
const asScalar = (value: unknown) =>
  value && typeof value === "object" && !isLosslessNumber(value) ? toJson(value) : value;

/** The row's key, with every digit. */
export function keyOf(run: Run, row: Row): Key {
  const keys = run.comparison?.keys ?? [];
  const names = isAlert(run) ? sourceNames(run) : keys;
  return Object.fromEntries(keys.map((name) => [name, asScalar(row[names.indexOf(name)])]));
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
export function failureClass(run: Run) {
  const isTested = sourceNames(run).map((name) => run.comparison?.columns?.includes(name ?? ""));
  return (_: Row, at: number) => {
    if (!isTested[at]) return undefined;
    return run.comparison?.verdict === "inconclusive" ? "unsure" : "differs";
  };
}
