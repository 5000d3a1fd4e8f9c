/** What sources link to: collections, variables and locations. */

import type { ComponentChildren } from "preact";
import { toJson } from "../../api/json";
import { useSession } from "../../api/session";
import type { Api, Body } from "../../api/types";
import { DocumentPage, NameFields, OpenDocument } from "../../documents/DocumentPage";
import { COLLECTIONS, LOCATIONS, VARIABLES } from "../../documents/kinds";
import type { DocumentOptions, Draft } from "../../documents/useDocument";
import { driftPath } from "../../fleets/describe";
import { type FieldProps, WithHints } from "../../forms/context";
import { Fields, StandardField } from "../../forms/Fields";
import { useSetAside } from "../../forms/SetAside";
import { MembersEditor } from "../../sources/FleetEditors";
import { SourceEditor } from "../../sources/SourceEditor";
import { Code } from "../../ui/Facts";
import { Notice } from "../../ui/Notice";
import { Card, type RouteParams } from "../../ui/Page";

/** Commas make a variable a list, unless they are in quotes. */
function VariableValue(props: FieldProps) {
  const schema = {
    ...props.schema,
    description: "Separate values with commas to make a list. Quote text that contains a comma.",
  };
  const change = (value: unknown) =>
    props.onChange(Array.isArray(value) && value.length === 1 ? value[0] : value);
  return <StandardField {...props} schema={schema} siblings={{ list: true }} onChange={change} />;
}

type Linked = Body & { description?: string };

type Props<T> = RouteParams &
  DocumentOptions<T> & {
    blank: T;
    actions?: ComponentChildren;
    children: (draft: Draft<T>) => ComponentChildren;
  };

function LinkedPage<T extends Linked>(props: Props<T>) {
  const { kind, name, blank, actions, children } = props;
  const { admin } = useSession().me;
  return (
    <OpenDocument<T> kind={kind} name={name} blank={blank}>
      {(draft) => (
        <DocumentPage draft={draft} editable={admin} actions={actions}>
          <Notice tone="info" title="Linked, not copied.">
            {`Every source that uses this ${kind.noun} reads its current value on each run.`}
          </Notice>
          <Card>
            {admin ? (
              <>
                <NameFields draft={draft} />
                {children(draft)}
              </>
            ) : (
              <Code>{toJson(draft.body, 2)}</Code>
            )}
          </Card>
        </DocumentPage>
      )}
    </OpenDocument>
  );
}

const fieldsOf = (model: string) => (draft: Draft<Linked>) => (
  <Fields of={model} omit={["name", "description"]} value={draft.body} onChange={draft.setBody} />
);

export function CollectionPage({ name }: RouteParams) {
  const aside = useSetAside();
  const drift = name && (
    <a class="button" href={`#${driftPath(undefined, name)}`}>
      Schema drift
    </a>
  );
  return (
    <LinkedPage<Api["LibraryCollection"]>
      kind={COLLECTIONS}
      name={name}
      blank={{ hosts: [] }}
      actions={drift}
    >
      {(draft) => (
        <MembersEditor
          inLibrary
          path=""
          value={draft.body}
          onChange={(changed) => changed && draft.setBody(changed)}
          aside={aside}
          Editor={SourceEditor}
        />
      )}
    </LinkedPage>
  );
}

export const VariablePage = ({ name }: RouteParams) => (
  <WithHints controls={{ value: VariableValue }}>
    <LinkedPage<Linked> kind={VARIABLES} name={name} blank={{ type: "text" }}>
      {fieldsOf("Variable")}
    </LinkedPage>
  </WithHints>
);

export const LocationPage = ({ name }: RouteParams) => (
  <LinkedPage<Linked> kind={LOCATIONS} name={name} blank={{}}>
    {fieldsOf("Location")}
  </LinkedPage>
);
