import type { Api, Run } from "../api/types";
import { cellText } from "../ui/format";

/** A comparison needs two sources, so a verdict on one comes from `expect`. */
export const isAlert = (run: Run) =>
  Boolean(run.comparison) && Object.keys(run.source_runs ?? {}).length === 1;

const ALERT_WORDS = { match: "passing", mismatch: "failing", inconclusive: "inconclusive" };

export function verdictWord(run: Run): string {
  const verdict = run.comparison?.verdict ?? "inconclusive";
  return isAlert(run) ? ALERT_WORDS[verdict] : verdict;
}

/** A failed run has a comparison too, but its zeros are not counts of anything. */
export const countsOf = (run: Run) =>
  run.status === "succeeded" || run.status === "partial"
    ? (run.comparison ?? undefined)
    : undefined;

/** Accepted ones included. */
export const differences = (of: Api["Comparison"]) => of.different + of.missing + of.duplicate_keys;

/** As in `day = yesterday · store = 7`. Empty if the run was given none. */
export function valuesText(run: Run): string {
  return Object.entries(run.request?.values ?? {})
    .sort(([one], [other]) => one.localeCompare(other))
    .map(([name, value]) => `${name} = ${cellText(value)}`)
    .join(" · ");
}

/** A check whose rows did not all fit, though its sources were read in full and its counts hold. */
export const lacksOnlyDifferences = ({ warning_codes: codes, incomplete_reasons: reasons }: Run) =>
  reasons?.length === 1 &&
  Boolean(codes?.includes("differences_omitted")) &&
  !codes?.some((code) => code === "more_rows" || code === "more_pages");
