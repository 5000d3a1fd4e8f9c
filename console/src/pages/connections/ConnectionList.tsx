import { useSession } from "../../api/session";
import type { Connection } from "../../api/types";
import { CONNECTIONS } from "../../documents/kinds";
import { ListPage } from "../../documents/ListPage";
import { Badge } from "../../ui/Badge";

export function ConnectionList() {
  const { me, drivers } = useSession();
  const grants = ({ groups = {} }: Connection) => (
    <div class="row">
      {Object.entries(groups).map(([group, access]) => (
        <span key={group} class="badge">{`${group}: ${access}`}</span>
      ))}
      {!Object.keys(groups).length && <span class="muted">Admins only</span>}
    </div>
  );
  return (
    <ListPage<Connection>
      kind={CONNECTIONS}
      about="Where data lives, and who may use it."
      mayAdd={me.admin}
      cells={{
        Driver: ({ type, writable, paused }) => (
          <div class="row">
            {drivers.find((driver) => driver.type === type)?.name ?? type}
            {writable && <Badge>writable</Badge>}
            {Boolean(paused) && <Badge>paused</Badge>}
          </div>
        ),
        ...(me.admin
          ? { Access: grants }
          : { "Your access": ({ name }) => <Badge>{me.connections[name] ?? ""}</Badge> }),
      }}
    />
  );
}
