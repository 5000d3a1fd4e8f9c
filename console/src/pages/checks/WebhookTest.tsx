import { useState } from "preact/hooks";
import { post } from "../../api/client";
import type { Api } from "../../api/types";
import { useAction } from "../../api/useAction";
import { Button } from "../../ui/Button";
import { ErrorNotice, Notice } from "../../ui/Notice";

type Outcome = Api["WebhookTestResult"];

/** The call goes to the saved webhook, so it would say nothing about an edited one. */
export function WebhookTest({ path, isEdited }: { path: string; isEdited: boolean }) {
  const { busy, error, perform } = useAction();
  const [outcome, setOutcome] = useState<Outcome>();
  function test() {
    setOutcome(undefined);
    perform(async () => setOutcome(await post<Outcome>(`${path}/webhook/test`)));
  }
  return (
    <>
      <div class="row">
        <Button icon="deliver" disabled={busy || isEdited} onClick={test}>
          {busy ? "Sending…" : "Send a test call"}
        </Button>
        {isEdited && <span class="muted">Save first. The call goes to the saved webhook.</span>}
      </div>
      <ErrorNotice error={error} />
      {outcome?.delivered && <Notice tone="good" title="The webhook took the test call." />}
      {outcome?.delivered === false && (
        <Notice tone="bad" title="The test call failed.">
          {outcome.error}
        </Notice>
      )}
    </>
  );
}
