import { Button } from "../ui/Button";
import { count, counted, labelOf } from "../ui/format";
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
        {hosts.slice(-HOSTS_SHOWN).map(({ host, source, outcome }) => (
          <span
            key={`${source}/${host}`}
            class={`badge ${outcome === "answered" ? "good" : "warn"}`}
          >
            {outcome === "answered" ? host : `${host}: ${outcome}`}
          </span>
        ))}
      </div>
    </section>
  );
}
