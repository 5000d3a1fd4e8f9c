import { useSession } from "../../api/session";
import type { Api } from "../../api/types";
import { useGet } from "../../api/useLoad";
import { DocumentPage, OpenDocument } from "../../documents/DocumentPage";
import { CHECKS } from "../../documents/kinds";
import type { Draft } from "../../documents/useDocument";
import { Result } from "../../runs/Result";
import { RunBar } from "../../runs/RunBar";
import { RunHistory } from "../../runs/RunHistory";
import { useRun } from "../../runs/useRun";
import { LinksError } from "../../sources/LinksError";
import { useMayEdit, useParameters } from "../../sources/nesting";
import { dateTime } from "../../ui/format";
import { Empty, Notice } from "../../ui/Notice";
import type { RouteParams } from "../../ui/Page";
import { PageTabs } from "../../ui/Tabs";
import { AcceptanceList } from "../../verdicts/AcceptanceList";
import { CountsChart } from "../../verdicts/CountsChart";
import { useAcceptances } from "../../verdicts/useAcceptances";
import { type Check, CheckEditor } from "./CheckEditor";
import { CheckFacts } from "./CheckFacts";
import { useLatestVerdict, useRecentRuns } from "./useLatestVerdict";

export function CheckPage({ name, tab }: RouteParams) {
  const hasNeverRun = useRecentRuns(name ?? null).data?.length === 0;
  return (
    <OpenDocument<Check>
      kind={CHECKS}
      name={name}
      blank={{ sources: {} }}
      isNoLoss={(loss) => hasNeverRun && loss.code === "check_history"}
    >
      {(draft) => <Opened draft={draft} tab={tab} />}
    </OpenDocument>
  );
}

function Opened({ draft, tab }: { draft: Draft<Check>; tab?: string }) {
  const { me } = useSession();
  const { saved, name, isNew, path } = draft;
  const mayEdit = useMayEdit(Object.values(saved.sources));
  const editable = me.admin || (!saved.schedule && mayEdit);

  function body() {
    if (tab === "history") return <RunHistory filter={{ check: name }} />;
    if (!isNew && tab !== "definition") return <LatestVerdict draft={draft} mayAccept={mayEdit} />;
    if (editable) return <CheckEditor draft={draft} />;
    return <CheckFacts check={saved} />;
  }

  return (
    <DocumentPage draft={draft} editable={editable}>
      {!isNew && (
        <PageTabs
          links={[
            ["Verdict", `/${path}`],
            ["History", `/${path}/history`],
            ["Definition", `/${path}/definition`],
          ]}
        />
      )}
      <LinksError sources={Object.values(draft.body.sources)} />
      {body()}
    </DocumentPage>
  );
}

function LatestVerdict({ draft, mayAccept }: { draft: Draft<Check>; mayAccept: boolean }) {
  const { name, saved, isChanged } = draft;
  const { me } = useSession();
  const runner = useRun(draft.path);
  const recent = useRecentRuns(name);
  const status = useGet<Api["CheckStatus"]>(saved.schedule ? `checks/${name}/status` : null).data;
  const hasVerdict = Boolean(saved.compare || saved.expect);
  const acceptances = useAcceptances(hasVerdict ? name : undefined, mayAccept, runner.run);
  const newer = useLatestVerdict(runner, recent.data, acceptances.isAccepting);
  const author = recent.data?.find(({ id }) => id === runner.id)?.author ?? me.name;
  const parameters = useParameters(Object.values(saved.sources));
  return (
    <>
      {isChanged && (
        <Notice tone="info">Run uses the check as it is saved, without your changes.</Notice>
      )}
      {status?.webhook_error && (
        <Notice tone="warn" title="The webhook fails.">
          {status.webhook_error}
        </Notice>
      )}
      <div class="row">
        <div class="grow">
          <RunBar
            runner={runner}
            parameters={parameters}
            what={{ check: name, require_version: draft.version }}
          />
        </div>
        {newer && (
          <a href={`#/runs/${newer.id}`}>
            A newer run by {newer.author}{" "}
            {newer.status === "running" ? "is in progress" : "has ended"}
          </a>
        )}
        {status?.next_run_at && <span class="muted">Next run: {dateTime(status.next_run_at)}</span>}
      </div>
      {recent.error && (
        <Notice tone="bad" title="There may be a newer run.">
          {recent.error.message}
        </Notice>
      )}
      <Result runner={runner} acceptances={acceptances} mayCancel={me.admin || author === me.name}>
        {recent.data?.length === 0 && (
          <Empty title="It has not run yet">Press Run for a verdict.</Empty>
        )}
      </Result>
      {hasVerdict && runner.run && (
        <CountsChart check={name} shown={runner.run} recent={recent.data} />
      )}
      <AcceptanceList acceptances={acceptances} />
    </>
  );
}
