import { useState } from "preact/hooks";
import { useSession } from "../../api/session";
import type { Api, Source } from "../../api/types";
import { NameFields } from "../../documents/DocumentPage";
import type { Draft } from "../../documents/useDocument";
import { WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import { ParsedInput } from "../../forms/inputs";
import { Labelled } from "../../forms/Labelled";
import { Result } from "../../runs/Result";
import { RunBar } from "../../runs/RunBar";
import { useRun } from "../../runs/useRun";
import { COPY_HELP, CopyMenu } from "../../sources/CopyMenu";
import { blankSource, listParameterNames } from "../../sources/drafts";
import { SourceEditor } from "../../sources/SourceEditor";
import { useKnownColumns } from "../../sources/useKnownColumns";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Page";

/** As it is stored: the catalog has replaced each `copy_of` with its source. */
export type Check = Omit<Api["Check"], "sources"> & { sources: Record<string, Source> };

export function CheckEditor({ draft }: { draft: Draft<Check> }) {
  const session = useSession();
  const { body: check, setBody } = draft;
  const sources = Object.entries(check.sources);
  const setSources = (changed: typeof sources) =>
    setBody({ ...check, sources: Object.fromEntries(changed) });
  const savedAs = (name?: string) =>
    name && draft.saved.sources[name] ? `checks/${draft.name}/${name}` : undefined;
  const columns = useKnownColumns(savedAs(sources[0]?.[0])).map((column) => column.name);
  const form = { of: "Check", value: check, onChange: setBody, bare: true };

  function add(wanted: string, source: Source) {
    let name = wanted;
    for (let number = 2; Object.hasOwn(check.sources, name); number++) name = `${wanted}-${number}`;
    setSources([...sources, [name, source]]);
  }

  return (
    <>
      <Card>
        <NameFields draft={draft} />
      </Card>
      <div class="row">
        <div class="grow">
          <h2>Sources</h2>
          <p class="muted">{COPY_HELP}</p>
        </div>
        <CopyMenu onCopy={add} />
        <Button icon="add" onClick={() => add("source", blankSource(session))}>
          Write a source
        </Button>
      </div>
      {sources.map(([name, source], index) => (
        <CheckSource
          key={index}
          {...{ name, source }}
          taken={sources.map(([other]) => other).filter((other) => other !== name)}
          reference={savedAs(name)}
          onChange={(...entry) => setSources(sources.with(index, entry))}
          onRemove={() => setSources(sources.toSpliced(index, 1))}
        />
      ))}
      <WithHints suggestions={{ keys: columns, column: columns }}>
        <Card title="Compare" about="Rows are matched on the keys, and their values compared.">
          <Fields {...form} only={["compare"]} />
        </Card>
      </WithHints>
      {session.me.admin && (
        <Card title="Schedule" about="Run the check automatically and call a webhook.">
          <WithHints
            lists={listParameterNames(Object.values(check.sources))}
            secretsSet={draft.saved.secrets_set ?? []}
          >
            <Fields {...form} only={["schedule"]} />
          </WithHints>
        </Card>
      )}
    </>
  );
}

type SourceProps = {
  name: string;
  source: Source;
  taken: string[];
  reference?: string;
  onChange: (name: string, source: Source) => void;
  onRemove: () => void;
};

function CheckSource({ name, source, taken, reference, onChange, onRemove }: SourceProps) {
  const runner = useRun();
  const [isTrying, setTrying] = useState(false);
  const columns = useKnownColumns(reference, runner.run);
  function parseUniqueName(text: string) {
    if (taken.includes(text.trim())) throw new Error("Another source has this name.");
    return text.trim();
  }
  return (
    <Card>
      <div class="row">
        <div class="grow fields">
          <Labelled label="Source name">
            {(id) => (
              <ParsedInput
                id={id}
                value={name}
                parse={parseUniqueName}
                format={String}
                onChange={(to) => onChange(to ?? "", source)}
              />
            )}
          </Labelled>
        </div>
        <Button onClick={() => setTrying(!isTrying)}>
          {isTrying ? "Hide the trial" : "Try it alone"}
        </Button>
        <Button icon="remove" label={`Remove ${name}`} onClick={onRemove} />
      </div>
      <SourceEditor
        source={source}
        columns={columns}
        path={`sources.${name}`}
        onChange={(changed) => onChange(name, changed)}
      />
      {isTrying && (
        <>
          <RunBar
            runner={runner}
            parameters={source.parameters}
            what={{ source }}
            edited={source}
          />
          <Result runner={runner} />
        </>
      )}
    </Card>
  );
}
