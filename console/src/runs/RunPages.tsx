import { useEffect, useState } from "preact/hooks";
import type { Run } from "../api/types";
import { useGet } from "../api/useLoad";
import { moment } from "../format";
import { Select } from "../forms/inputs";
import type { Params } from "../shell/Routes";
import { useSession } from "../shell/session";
import { Await } from "../ui/Await";
import { Page } from "../ui/Page";
import { Result } from "./Result";
import { RunHistory, WhatRan } from "./RunHistory";
import { useRun } from "./useRun";

const STATUSES = {
  "": "Any status",
  running: "Running",
  succeeded: "Succeeded",
  partial: "Partial",
  failed: "Failed",
  cancelled: "Cancelled",
};

export function RunList() {
  const [status, setStatus] = useState("");
  return (
    <Page
      title="Runs"
      about="What was asked, by whom, and how it ended."
      actions={<Select label="Status" options={STATUSES} value={status} onChange={setStatus} />}
    >
      <RunHistory key={status} filter={{ status }} />
    </Page>
  );
}

export function RunPage({ name: id = "" }: Params) {
  const record = useGet<Run>(`runs/${encodeURIComponent(id)}?max_hosts=0`);
  return <Await loaded={record}>{(run) => <Followed run={run} />}</Await>;
}

function Followed({ run }: { run: Run }) {
  const { me } = useSession();
  const runner = useRun();
  useEffect(() => void runner.open(run.id), [run.id]);
  const about = (
    <>
      <WhatRan run={run} />, run by {run.author}
    </>
  );
  return (
    <Page title={moment(run.started_at)} parent={["Runs", "/runs"]} about={about}>
      <Result runner={runner} mayCancel={me.admin || run.author === me.name} />
    </Page>
  );
}
