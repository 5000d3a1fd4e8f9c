import { Button } from "../ui/Button";
import { count, counted, labelOf } from "../ui/format";
import { hostLabel } from "./Caveats";
import type { Progress, Runner } from "./useRun";

const HOSTS_SHOWN = 200;

function describe(progress?: Progress) {
  const { hosts_done: done = 0, hosts_total: total = 0, rows_fetched: rows } = progress ?? {};
  const hosts = `${count(done)} of ${counted(total, "host")}`;
  switch (progress?.stage) {
    case "checksumming":
      return {
        facts: ["The databases are reading their rows, so that only the differences are fetched."],
        bar: { "aria-label": "Checksumming" },
      };
    case "comparing": {
      const share = progress.share_compared;
      return {
        facts: [
          share !== undefined && `${Math.floor(share * 100)}%`,
          `${counted(progress.keys_compared, "key")} compared`,
          `${counted(rows, "row")} fetched`,
        ],
        bar: { "aria-label": "Share compared", value: share },
      };
    }
    default:
      return {
        facts: [hosts, counted(rows, "row")],
        bar: { "aria-label": "Hosts heard from", value: done / (total || 1) },
      };
  }
}

export function Running({ runner, mayCancel }: { runner: Runner; mayCancel: boolean }) {
  const { progress, hosts, id } = runner;
  const { facts, bar } = describe(progress);
  return (
    <section class="card stack">
      <div class="row">
        <p class="grow" role="status">
          <strong>{labelOf(progress?.stage ?? "starting")}…</strong>{" "}
          {facts.filter(Boolean).join(" · ")}
        </p>
        {id && mayCancel && <Button onClick={runner.cancel}>Cancel</Button>}
      </div>
      {/* Without a value the bar only moves, and a new element is the sure way to drop one. */}
      <progress key={bar.value === undefined} {...bar} />
      <div class="row">
        {hosts.slice(-HOSTS_SHOWN).map((each) => (
          <span
            key={hostLabel(each)}
            class={`badge ${each.outcome === "answered" ? "good" : "warn"}`}
          >
            {hostLabel(each) + (each.outcome === "answered" ? "" : `: ${each.outcome}`)}
          </span>
        ))}
      </div>
    </section>
  );
}
