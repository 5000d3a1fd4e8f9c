import { useSession } from "../../api/session";
import { DocumentPage, OpenDocument } from "../../documents/DocumentPage";
import { PIPELINES } from "../../documents/kinds";
import type { Draft } from "../../documents/useDocument";
import { Button } from "../../ui/Button";
import type { RouteParams } from "../../ui/Page";
import { PageTabs } from "../../ui/Tabs";
import { DeadLetters } from "./DeadLetters";
import type { Pipeline } from "./describe";
import { Mapping } from "./Mapping";
import { PipelineSettings } from "./PipelineSettings";
import { PipelineStatus } from "./PipelineStatus";
import { SeekButton } from "./Seek";

export function PipelinePage({ name, tab }: RouteParams) {
  const { connectionsOfType } = useSession();
  const blank: Pipeline = {
    input: { type: "kafka", connection: connectionsOfType("kafka")[0] ?? "", topic: "" },
    output: { type: "tidepool", connection: connectionsOfType("tidepool")[0] ?? "", table: "" },
  };
  return (
    <OpenDocument kind={PIPELINES} name={name} blank={blank}>
      {(draft) => <Opened draft={draft} tab={tab} />}
    </OpenDocument>
  );
}

function Opened({ draft, tab }: { draft: Draft<Pipeline>; tab?: string }) {
  const { admin } = useSession().me;
  const { saved, path, isNew } = draft;

  function body() {
    if (isNew || (admin && tab === "settings")) return <PipelineSettings draft={draft} />;
    if (admin && tab === "dead-letters") return <DeadLetters path={`${path}/dead-letters`} />;
    if (tab === "mapping") return <Mapping draft={draft} />;
    return <PipelineStatus path={path} pipeline={saved} />;
  }

  const pause = admin && !isNew && (
    <Button disabled={draft.busy} onClick={() => draft.saveOnly({ paused: !saved.paused })}>
      {saved.paused ? "Resume" : "Pause"}
    </Button>
  );
  return (
    <DocumentPage
      draft={draft}
      editable={admin}
      actions={
        <>
          {admin && !isNew && saved.input.type === "kafka" && <SeekButton draft={draft} />}
          {pause}
        </>
      }
    >
      {!isNew && (
        <PageTabs
          links={[
            ["Status", `/${path}`],
            ["Mapping", `/${path}/mapping`],
            ["Dead letters", `/${path}/dead-letters`, admin],
            ["Settings", `/${path}/settings`, admin],
          ]}
        />
      )}
      {body()}
    </DocumentPage>
  );
}
