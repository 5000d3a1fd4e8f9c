/** What needs attention, worked out from the three lists of statuses. */

import type { Api } from "../../api/types";
import { count, counted, inWords } from "../../ui/format";

type Summary = Api["RunSummary"];

export type Trouble = { tone: "bad" | "warn"; label: string; text?: string };

export type Finding = {
  noun: string;
  name: string;
  /** The page that shows the trouble. */
  path: string;
  troubles: Trouble[];
  run?: Summary;
  isBeforeEdit?: boolean;
  /** How many more of its runs, with other values, had trouble. */
  others?: number;
};

const bad = (label: string, text?: string): Trouble => ({ tone: "bad", label, text });
const warn = (label: string, text?: string): Trouble => ({ tone: "warn", label, text });
const present = (troubles: (Trouble | false)[]) => troubles.filter((each) => each !== false);

function ofHosts({ failed_hosts: names, failed_host_count: failed, host_count: all }: Summary) {
  if (!failed) return false;
  const more = failed > names.length ? ` and ${count(failed - names.length)} more` : "";
  const text = `${count(failed)} of ${counted(all, "host")}: ${names.join(", ")}${more}`;
  return (failed === all ? bad : warn)("failing hosts", text);
}

function ofVerdict({ comparison, source_runs: sources, incomplete_reasons: reasons }: Summary) {
  if (!comparison || comparison.verdict === "match") return false;
  if (comparison.verdict === "inconclusive") {
    const why = reasons.map(inWords).join(", ");
    return warn("inconclusive", why && `Not complete: ${why}`);
  }
  const { new: added, persisting } = comparison;
  const known = persisting ? `${count(persisting)} as before` : "";
  const text = [added ? `${count(added)} new` : "", known].filter(Boolean).join(", ");
  if (Object.keys(sources).length === 1) return bad("failing", text);
  if (added) return bad("new differences", text);
  return added === 0 ? warn("still differs", text) : bad("mismatch");
}

function ofRun(run: Summary): Trouble[] {
  const hosts = ofHosts(run);
  if (run.status === "failed") return present([bad("run failed"), hosts]);
  const isPartial = run.status === "partial" && warn("partial", "Some hosts may be missing");
  return present([ofVerdict(run), hosts || isPartial]);
}

/** One finding for each definition, so that runs with many values do not bury the rest. */
export function ofLatestRun(latest: Api["LatestRun"]): Finding[] {
  const [kind, name = ""] = latest.definition.split("/");
  const troubled = [latest.run, ...latest.unresolved]
    .map((run) => ({ run, troubles: ofRun(run) }))
    .filter(({ troubles }) => troubles.length)
    .sort(worstFirst);
  return troubled.slice(0, 1).map(({ run, troubles }) => {
    const ownPage = kind === "checks" ? `/checks/${name}` : `/library/sources/${name}`;
    const version = run.definition_version;
    return {
      noun: kind === "checks" ? "Check" : "Source",
      name,
      path: run === latest.run ? ownPage : `/runs/${run.id}`,
      troubles,
      run,
      isBeforeEdit: version !== null && version !== latest.definition_version,
      others: troubled.length - 1,
    };
  });
}

export function ofStream({ name, state, error, window }: Api["StreamSummary"]): Finding[] {
  const oneIn = window?.sample_one_in ?? 1;
  const troubles = present([
    state === "error" && bad("failing", error?.detail),
    state === "unknown" && warn("unknown", error?.detail),
    oneIn > 1 && warn("sampled", `The window holds 1 event in ${count(oneIn)}`),
  ]);
  return troubles.length ? [{ noun: "Stream", name, path: `/streams/${name}`, troubles }] : [];
}

export function ofPipeline(status: Api["PipelineSummary"]): Finding[] {
  const { name, state, error, partitions_held: held, null_columns: nulls } = status;
  const troubles = present([
    state === "failed" && bad("stopped", error?.detail),
    state === "held" && bad("held", error?.detail),
    state === "retrying" && warn("retrying", error?.detail),
    held.length > 0 && bad("gap", `${counted(held.length, "partition")} held`),
    status.dead_letter_rows > 0 && warn("dead letters", counted(status.dead_letter_rows, "row")),
    status.needs_attention.includes("run_incomplete") &&
      warn("incomplete", "Its last run did not read everything"),
    nulls.length > 0 && warn("null columns", `No recent row has a value in ${nulls.join(", ")}`),
  ]);
  return troubles.length ? [{ noun: "Pipeline", name, path: `/pipelines/${name}`, troubles }] : [];
}

export function worstFirst(one: Pick<Finding, "troubles">, other: Pick<Finding, "troubles">) {
  const isBad = ({ troubles }: typeof one) => Number(troubles.some(({ tone }) => tone === "bad"));
  return isBad(other) - isBad(one);
}
