/** What sources link to: collections, variables and locations. */
import { toJson } from "../../api/json";
import { useSession } from "../../api/session";
import type { Body } from "../../api/types";
import { DocumentPage, NameFields, OpenDocument } from "../../documents/DocumentPage";
import { COLLECTIONS, type Kind, LOCATIONS, VARIABLES } from "../../documents/kinds";
import { type FieldProps, WithHints } from "../../forms/context";
import { Fields, StandardField } from "../../forms/Fields";
import { HostsField } from "../../sources/HostsField";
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

function LinkedPage({
  kind,
  model,
  name,
  blank,
}: RouteParams & { kind: Kind; model: string; blank: Body }) {
  const { admin } = useSession().me;
  return (
    <OpenDocument<Body & { description?: string }> kind={kind} name={name} blank={blank}>
      {(draft) => (
        <DocumentPage draft={draft} editable={admin}>
          <Notice tone="info" title="Linked, not copied.">
            {`Every source that uses this ${kind.noun} reads its current value on each run.`}
          </Notice>
          <Card>
            {admin ? (
              <WithHints
                controls={{
                  hosts: HostsField,
                  ...(kind === VARIABLES && { value: VariableValue }),
                }}
              >
                <NameFields draft={draft} />
                <Fields
                  of={model}
                  omit={["name", "description"]}
                  value={draft.body}
                  onChange={draft.setBody}
                />
              </WithHints>
            ) : (
              <Code>{toJson(draft.body, 2)}</Code>
            )}
          </Card>
        </DocumentPage>
      )}
    </OpenDocument>
  );
}

export const CollectionPage = ({ name }: RouteParams) => (
  <LinkedPage kind={COLLECTIONS} model="LibraryCollection" name={name} blank={{ hosts: [] }} />
);

export const VariablePage = ({ name }: RouteParams) => (
  <LinkedPage kind={VARIABLES} model="Variable" name={name} blank={{ type: "text" }} />
);

export const LocationPage = ({ name }: RouteParams) => (
  <LinkedPage kind={LOCATIONS} model="Location" name={name} blank={{}} />
);
