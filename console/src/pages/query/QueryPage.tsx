import { useEffect, useState } from "preact/hooks";
import { useSession } from "../../api/session";
import { useRun } from "../../runs/useRun";
import { blankSource, decodeDraft, encodeDraft, queryLink } from "../../sources/drafts";
import { Workbench } from "../../sources/Workbench";
import { Empty, Notice } from "../../ui/Notice";
import { Page, type RouteParams } from "../../ui/Page";

const URL_DEBOUNCE_MS = 400;

export function QueryPage({ draft }: RouteParams) {
  const session = useSession();
  const runner = useRun();
  const [shared] = useState(() => (draft ? decodeDraft(draft) : undefined));
  const [source, setSource] = useState(shared ?? blankSource(session));

  // The address follows the draft, so that it can be shared and survives a reload.
  useEffect(() => {
    if (!source.query && !source.inputs) return;
    const timer = setTimeout(() => {
      if (location.hash.startsWith("#/query")) history.replaceState(null, "", queryLink(source));
    }, URL_DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [source]);

  if (!session.queryable.length) {
    return (
      <Page title="Query">
        <Empty title="There is nothing to query yet">
          Start under <a href="#/connections">Connections</a>.
        </Empty>
      </Page>
    );
  }
  return (
    <Page
      title="Query"
      about="Nothing here is saved, but the page's address holds the query."
      actions={
        <a class="button" href={`#/new/library/sources/${encodeDraft(source)}`}>
          Save to library
        </a>
      }
    >
      {shared === null && (
        <Notice tone="warn">This link is incomplete or corrupt. Ask for a new one.</Notice>
      )}
      <Workbench runner={runner} source={source} onChange={setSource} runs={source} />
    </Page>
  );
}
