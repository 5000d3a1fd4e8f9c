import { useSession } from "../../api/session";
import { DocumentPage, OpenDocument } from "../../documents/DocumentPage";
import { PIPELINES } from "../../documents/kinds";
import type { Draft } from "../../documents/useDocument";
import { useSetAside } from "../../forms/SetAside";
import { Button } from "../../ui/Button";
import type { RouteParams } from "../../ui/Page";
import { PageTabs } from "../../ui/Tabs";
import { DeadLetters } from "./DeadLetters";
import type { Pipeline } from "./describe";
import { blankInput } from "./InputCard";
import { Mapping } from "./Mapping";
import { NewPipeline } from "./NewPipeline";
import { PipelineSettings } from "./PipelineSettings";
import { PipelineStatus } from "./PipelineStatus";
import { SavedMapping } from "./SavedMapping";
import { SeekButton } from "./Seek";
import { mayUseSaved } from "./unsaved";
import { usePreview } from "./usePreview";

export function PipelinePage({ name, tab }: RouteParams) {
  const session = useSession();
  // Among several destinations, none is chosen for the user.
  const only = session.destinations.length === 1 ? session.destinations[0] : undefined;
  const type = only?.type === "tidepool" ? "tidepool" : "postgres";
  const blank: Pipeline = {
    input: blankInput(session, "kafka"),
    output: { type, connection: only?.name ?? "", table: "" },
  };
  return (
    <OpenDocument kind={PIPELINES} name={name} blank={blank}>
      {(draft) => (name ? <Opened draft={draft} tab={tab} /> : <NewPipeline draft={draft} />)}
    </OpenDocument>
  );
}

function Opened({ draft, tab }: { draft: Draft<Pipeline>; tab?: string }) {
  const { admin } = useSession().me;
  const { saved, path } = draft;
  const aside = useSetAside();
  const preview = usePreview(draft, admin && tab === "mapping");

  function body() {
    if (admin && tab === "settings") return <PipelineSettings draft={draft} aside={aside} />;
    if (admin && tab === "dead-letters") return <DeadLetters draft={draft} />;
    if (admin && tab === "mapping") return <Mapping draft={draft} preview={preview} />;
    if (tab === "mapping") return <SavedMapping path={path} pipeline={saved} />;
    return <PipelineStatus path={path} pipeline={saved} />;
  }

  function togglePause() {
    if (!saved.paused || mayUseSaved(draft, "Resume")) draft.saveOnly({ paused: !saved.paused });
  }

  const actions = admin && (
    <>
      {saved.input.type === "kafka" && <SeekButton draft={draft} />}
      <Button disabled={draft.busy} onClick={togglePause}>
        {saved.paused ? "Resume" : "Pause"}
      </Button>
    </>
  );
  return (
    <DocumentPage draft={draft} editable={admin} actions={actions}>
      <PageTabs
        links={[
          ["Status", `/${path}`],
          ["Mapping", `/${path}/mapping`],
          ["Dead letters", `/${path}/dead-letters`, admin],
          ["Settings", `/${path}/settings`, admin],
        ]}
      />
      {body()}
    </DocumentPage>
  );
}
