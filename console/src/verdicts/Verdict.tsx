import type { Api, Run } from "../api/types";
import { Facts } from "../ui/Facts";
import { count, counted, dateTime, labelOf } from "../ui/format";
import { countsOf, isAlert, valuesText, verdictWord } from "./describe";

type Comparison = Api["Comparison"];

const TONES = { match: "good", mismatch: "bad", inconclusive: "warn" };
const METHODS = { rows: "Every row", checksums: "Checksums" };
const NAMES_SHOWN = 12;

function comparisonMeaning({ verdict, accepted }: Comparison) {
  if (verdict === "mismatch") return "The sources disagree.";
  if (verdict === "inconclusive") {
    const what = accepted ? "Nothing else" : "Nothing";
    const first = accepted ? `${counted(accepted, "difference")} accepted. ` : "";
    return `${first}${what} is known to differ, but not everything could be read with certainty.`;
  }
  return accepted
    ? `The sources agree, apart from ${counted(accepted, "accepted difference")}.`
    : "The sources agree on every key.";
}

/** In an alert, `different` counts the failing rows, and `missing` is 1 if there are too few. */
function alertMeaning({ verdict, matched, different, missing, accepted }: Comparison) {
  if (verdict === "inconclusive") return "Not everything could be read, so no row was judged.";
  if (verdict === "match") {
    if (accepted)
      return `The condition holds, apart from ${counted(accepted, "accepted failure")}.`;
    return matched ? "Every row meets the condition." : "The source has no rows, which is allowed.";
  }
  const faults = [
    different &&
      `${counted(different, "row")} ${different === 1 ? "does" : "do"} not meet the condition.`,
    missing && "The source has too few rows.",
  ];
  return faults.filter(Boolean).join(" ");
}

export function Verdict({ run, comparison }: { run: Run; comparison: Comparison }) {
  const alert = isAlert(run);
  const counts = countsOf(run);
  const meaning = alert ? alertMeaning(comparison) : comparisonMeaning(comparison);
  return (
    <div class={`card verdict ${TONES[comparison.verdict]}`}>
      <div class="headline">
        <h2>{labelOf(verdictWord(run))}</h2>
        <p>{counts ? meaning : "The run did not finish, so nothing is known."}</p>
        <p class="muted">
          {[dateTime(run.started_at), valuesText(run)].filter(Boolean).join(" · ")}
        </p>
      </div>
      {counts && (
        <>
          <div class="counts">
            {counts.accepted != null && <Changes of={counts} />}
            <Facts look="figures" of={alert ? rowCounts(counts) : keyCounts(counts)} />
          </div>
          <Basis of={counts} alert={alert} />
        </>
      )}
    </div>
  );
}

const keyCounts = (of: Comparison) => ({
  "Keys matched": count(of.matched),
  Different: count(of.different),
  Missing: count(of.missing),
  Duplicate: count(of.duplicate_keys),
  Unknown: count(of.unknown),
});

const rowCounts = (of: Comparison) => ({
  "Rows passing": count(of.matched),
  "Rows failing": count(of.different),
  Unknown: of.unknown ? count(of.unknown) : undefined,
});

function Changes({ of }: { of: Comparison }) {
  const figure = (number?: number | null, tone?: string) => (
    <span class={number ? tone : undefined}>{number == null ? "Not known" : count(number)}</span>
  );
  return (
    <Facts
      look="figures"
      of={{
        New: figure(of.new, "toned bad"),
        Persisting: figure(of.persisting),
        Accepted: figure(of.accepted),
        Resolved: figure(of.resolved, "toned good"),
      }}
    />
  );
}

/** What the verdict rests on. A run stored by an earlier release does not say. */
function Basis({ of, alert }: { of: Comparison; alert: boolean }) {
  const { keys, columns, method, rows_fetched: fetched } = of;
  if (!keys && !columns) return null;
  return (
    <Facts
      look="basis"
      of={{
        [alert ? "Rows identified by" : "Matched on"]: keys?.length ? <Names of={keys} /> : null,
        [alert ? "Tested" : "Compared"]: columns?.length ? (
          <Names of={columns} />
        ) : alert ? null : (
          "Only the keys"
        ),
        Method: alert ? null : method && METHODS[method],
        Fetched: fetched == null ? null : counted(fetched, "row"),
      }}
    />
  );
}

function Names({ of: names }: { of: string[] }) {
  const listed = <code>{names.join(", ")}</code>;
  if (names.length <= NAMES_SHOWN) return listed;
  return (
    <details>
      <summary>{counted(names.length, "column")}</summary>
      {listed}
    </details>
  );
}
