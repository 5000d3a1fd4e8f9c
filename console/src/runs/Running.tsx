import { Button } from "../ui/Button";
import { count, counted, labelOf } from "../ui/format";
import { hostLabel } from "./Caveats";
import type { Runner } from "./useRun";

const HOSTS_SHOWN = 200;

export function Running({ runner, mayCancel }: { runner: Runner; mayCancel: boolean }) {
  const { progress, hosts, id } = runner;
  const { stage = "starting", hosts_done: done = 0, hosts_total: total = 0 } = progress ?? {};
  return (
    <section class="card stack">
      <div class="row">
        <p class="grow" role="status">
          <strong>{labelOf(stage)}…</strong> {count(done)} of {counted(total, "host")} ·{" "}
          {counted(progress?.rows_fetched, "row")}
        </p>
        {id && mayCancel && <Button onClick={runner.cancel}>Cancel</Button>}
      </div>
      <progress aria-label="Hosts heard from" max={total || 1} value={done} />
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
