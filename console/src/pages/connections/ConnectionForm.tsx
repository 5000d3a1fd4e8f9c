import type { Api, Body, Connection, Driver } from "../../api/types";
import { derived, useList, useNames } from "../../api/useLoad";
import { NameFields } from "../../documents/DocumentPage";
import type { Draft } from "../../documents/useDocument";
import { TIME_ZONES, WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import { Select } from "../../forms/inputs";
import { Labelled } from "../../forms/Labelled";
import type { Schema } from "../../forms/schema";
import { LoadError, valuesIn } from "../../ui/LoadError";
import { Prose } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { VERIFIED } from "./DriverMenu";
import { HeadersField } from "./HeadersField";
import { Logins } from "./Logins";

const NOT_SETTINGS = ["name", "description", "groups", "allowed_hosts", "logins", "paused", "ssh"];
const ACCESS = { "": "No access", view: "View", query: "Query" };
const PASSWORD_FIELDS = ["user", "password"];
const OAUTH_FIELDS = [
  ...["token_url", "client_id", "client_secret"],
  ...["scope", "token_ca_certificate", "sasl_extensions"],
];

/** Kafka's fields for the other kind of login. One that has a value stays, to be cleared. */
function unusedLoginFields({ body, saved }: Draft<Connection>): string[] {
  if (body.type !== "kafka") return [];
  const others = body.sasl_mechanism === "OAUTHBEARER" ? PASSWORD_FIELDS : OAUTH_FIELDS;
  return others.filter((name) => body[name] == null && !saved.secrets_set?.includes(name));
}

type Props = { draft: Draft<Connection>; driver: Driver };

export function ConnectionForm({ draft, driver }: Props) {
  const schema = (driver.connection_schema ?? {}) as Schema;
  // `allow_http` is another name for `allow_plaintext`, so it shows only where it is in use.
  const unusedAlias = (draft.saved as Body).allow_http ? [] : ["allow_http"];
  const hidden = [...NOT_SETTINGS, ...unusedAlias, ...unusedLoginFields(draft)];
  const names = Object.keys(schema.properties ?? {}).filter((name) => !hidden.includes(name));
  const rank = (name: string) =>
    schema.required?.includes(name)
      ? 0
      : /timeout|time_zone|^allow_(plaintext|http)/.test(name)
        ? 2
        : 1;
  const files = useList<Api["StoredFile"]>(names.includes("path") ? "files" : null);
  const paths = derived(files, (all) => all.map((file) => file.path));
  const form = { of: schema, value: draft.body, onChange: draft.setBody };
  return (
    <WithHints
      models={schema.$defs}
      controls={{ headers: HeadersField }}
      secretsSet={draft.saved.secrets_set ?? []}
      suggestions={{ path: paths, time_zone: ["local", ...TIME_ZONES] }}
    >
      <div class="with-aside">
        <div class="stack">
          <Card title="Settings">
            <NameFields draft={draft} />
            <Fields {...form} only={names.toSorted((one, other) => rank(one) - rank(other))} />
          </Card>
          {schema.properties?.ssh && (
            <Card title="SSH tunnel" about="For hosts that only a bastion can reach.">
              <Fields {...form} only={["ssh"]} bare />
            </Card>
          )}
          {schema.properties?.allowed_hosts && (
            <Card
              title="Fleet"
              about="A collection can use this connection, including its password, on other hosts."
            >
              <Fields {...form} only={["allowed_hosts"]} />
              {schema.properties.logins && (
                <Logins
                  saved={draft.saved.logins ?? {}}
                  value={draft.body.logins}
                  onChange={(logins) => draft.setBody({ ...draft.body, logins })}
                />
              )}
            </Card>
          )}
          <Access connection={draft.body} onChange={draft.setBody} />
        </div>
        <div class="stack">
          <Card title={`About ${driver.name}`}>
            <ul class="notes">
              {driver.verified && <li>{VERIFIED[driver.verified]}</li>}
              {[driver.reason, ...driver.limits].map(
                (note) =>
                  note && (
                    <li key={note}>
                      <Prose text={note} />
                    </li>
                  ),
              )}
            </ul>
          </Card>
          <Card title="Pause">
            <Fields {...form} only={["paused"]} />
          </Card>
          {!draft.isNew && <Uses path={draft.path} />}
        </div>
      </div>
    </WithHints>
  );
}

function Access({
  connection,
  onChange,
}: {
  connection: Connection;
  onChange: (body: Connection) => void;
}) {
  const listed = useNames("groups");
  const granted = new Map(Object.entries(connection.groups ?? {}));
  const groups = [...new Set([...valuesIn(listed), ...granted.keys()])].sort();
  function grant(group: string, access: string) {
    if (access === "view" || access === "query") granted.set(group, access);
    else granted.delete(group);
    onChange({ ...connection, groups: Object.fromEntries(granted) });
  }
  return (
    <Card
      title="Access"
      about="View access can run saved sources. Query access can also write new ones. Admins have both."
    >
      <LoadError of={listed} what="The groups" />
      <div class="fields">
        {groups.map((group) => (
          <Labelled key={group} label={group}>
            {(id) => (
              <Select
                id={id}
                options={ACCESS}
                value={granted.get(group) ?? ""}
                onChange={(access) => grant(group, access)}
              />
            )}
          </Labelled>
        ))}
        {listed.data && !listed.error && !groups.length && (
          <p class="muted wide">
            Access is granted to <a href="#/groups">groups</a>, and there are none yet.
          </p>
        )}
      </div>
    </Card>
  );
}

function Uses({ path }: { path: string }) {
  const loaded = useList<Api["Use"]>(`${path}/uses`);
  const uses = loaded.data;
  return (
    <Card title="Used by">
      <LoadError of={loaded} what="Its uses" />
      <ul class="notes">
        {uses?.length === 0 && <li>Nothing yet.</li>}
        {uses?.map(({ kind, name }) => (
          <li key={`${kind}/${name}`}>
            <a href={`#/${kind}/${name}`}>{`${kind}/${name}`}</a>
          </li>
        ))}
      </ul>
    </Card>
  );
}
