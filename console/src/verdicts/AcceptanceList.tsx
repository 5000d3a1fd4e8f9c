import { useState } from "preact/hooks";
import { useAction } from "../api/useAction";
import { formatScalar } from "../forms/scalars";
import { Await } from "../ui/Await";
import { Button } from "../ui/Button";
import { dateTime } from "../ui/format";
import { ErrorNotice } from "../ui/Notice";
import { Card } from "../ui/Page";
import { type Cells, Pager, Table } from "../ui/Table";
import type { Acceptance, Acceptances } from "./useAcceptances";

const PAGE_SIZE = 10;

const keyText = ({ key }: Acceptance) =>
  Object.entries(key)
    .map(([name, value]) => `${name} = ${formatScalar(value, true)}`)
    .join(", ") || "All rows";

export function AcceptanceList({ acceptances }: { acceptances: Acceptances }) {
  const { list, mayChange, withdraw } = acceptances;
  const { busy, error, perform } = useAction();
  const [wantedPage, turnTo] = useState(0);
  if (!list.data?.length && !list.error) return null;
  // Withdrawing the last of a page removes the page.
  const lastPage = Math.ceil((list.data?.length ?? 0) / PAGE_SIZE) - 1;
  const page = Math.min(wantedPage, lastPage);
  const ask = (each: Acceptance) =>
    confirm(`Withdraw the acceptance of ${keyText(each)}?`) && perform(() => withdraw(each));
  const cells: Cells<Acceptance> = {
    Key: (each) => <code class="prose">{keyText(each)}</code>,
    Note: (each) => <span class="prose">{each.note}</span>,
    By: (each) => each.accepted_by,
    Since: (each) => <a href={`#/runs/${each.run_id}`}>{dateTime(each.accepted_at)}</a>,
    Until: ({ until }) => (until ? dateTime(until) : <span class="muted">Its values change</span>),
    ...(mayChange && {
      "": (each) => (
        <Button disabled={busy} onClick={() => ask(each)}>
          Withdraw
        </Button>
      ),
    }),
  };
  return (
    <Card title="Accepted" about="These do not fail the check while their values stay the same.">
      <ErrorNotice error={error} />
      <Await loaded={list}>
        {(all) => (
          <Table items={all.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)} cells={cells} />
        )}
      </Await>
      <Pager
        back={page > 0 ? () => turnTo(page - 1) : undefined}
        forward={page < lastPage ? () => turnTo(page + 1) : undefined}
      />
    </Card>
  );
}
