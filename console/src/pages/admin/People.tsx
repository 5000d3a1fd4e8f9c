import { useSession } from "../../api/session";
import type { Api, Named } from "../../api/types";
import { useList, useNames } from "../../api/useLoad";
import { DocumentPage, NameFields, OpenDocument } from "../../documents/DocumentPage";
import { GROUPS, USERS } from "../../documents/kinds";
import { ListPage } from "../../documents/ListPage";
import { WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import { Badge } from "../../ui/Badge";
import { Facts } from "../../ui/Facts";
import { LoadError } from "../../ui/LoadError";
import { Card, type RouteParams } from "../../ui/Page";
import { Sessions } from "./Sessions";
import { Tokens } from "./Tokens";

export function UserList() {
  return (
    <ListPage<Api["User"]>
      kind={USERS}
      about="People and programs. Each gets its rights from groups."
      mayAdd
      cells={{
        Groups: (user) => user.groups?.join(", "),
        "Signs in with": (user) => (user.identity ? "Single sign-on" : "Tokens"),
        Role: (user) => (
          <Badge>{user.disabled ? "disabled" : user.admin ? "admin" : "member"}</Badge>
        ),
      }}
    />
  );
}

export function UserPage({ name }: RouteParams) {
  const groups = useNames("groups");
  return (
    <OpenDocument<Api["User"]> kind={USERS} name={name} blank={{}}>
      {(draft) => (
        <DocumentPage draft={draft} editable>
          <Card>
            <NameFields draft={draft} />
            <WithHints suggestions={{ groups }}>
              <Fields
                of="User"
                only={["groups", "admin", "disabled"]}
                value={draft.body}
                onChange={draft.setBody}
              />
            </WithHints>
          </Card>
          {name &&
            (draft.body.identity ? (
              <Sessions user={name} identity={draft.body.identity} />
            ) : (
              <Tokens path={`${draft.path}/tokens`} />
            ))}
        </DocumentPage>
      )}
    </OpenDocument>
  );
}

function useGroupFacts() {
  const { connections } = useSession();
  const users = useList<Named<Api["User"]>>("users");
  return {
    Members({ name }: { name: string }) {
      if (users.error) return <LoadError of={users} what="The users" />;
      const members = users.data?.filter((user) => user.groups?.includes(name));
      return members?.map((user) => user.name).join(", ") ?? "…";
    },
    Access: ({ name }: { name: string }) =>
      connections
        .filter((each) => Object.hasOwn(each.groups ?? {}, name))
        .map((each) => `${each.name}: ${each.groups?.[name]}`)
        .join(", "),
  };
}

export function GroupList() {
  const about = "A connection gives access to groups, and a user's highest grant counts.";
  return <ListPage<Api["Group"]> kind={GROUPS} about={about} mayAdd cells={useGroupFacts()} />;
}

export function GroupPage({ name }: RouteParams) {
  const { Members, Access } = useGroupFacts();
  return (
    <OpenDocument<Api["Group"]> kind={GROUPS} name={name} blank={{}}>
      {(draft) => (
        <DocumentPage draft={draft} editable>
          <Card>
            <NameFields draft={draft} />
            <Fields
              of="Group"
              only={["provider_groups"]}
              value={draft.body}
              onChange={draft.setBody}
            />
            {!draft.isNew && (
              <Facts
                of={{
                  Members: Members(draft) || "None. Add the group on a user's page.",
                  Access: Access(draft) || "None. Grant it on a connection's page.",
                }}
              />
            )}
          </Card>
        </DocumentPage>
      )}
    </OpenDocument>
  );
}
