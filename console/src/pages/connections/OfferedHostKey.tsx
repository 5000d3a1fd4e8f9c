import type { Api, Body, Connection } from "../../api/types";
import { Button } from "../../ui/Button";
import { Notice } from "../../ui/Notice";

type Props = {
  probe?: Api["Probe"];
  connection: Connection;
  onChange: (connection: Connection) => void;
};

/** Lets an admin confirm the key that a test of the connection found. */
export function OfferedHostKey({ probe, connection, onChange }: Props) {
  const offered = probe?.bastions?.find((each) => !each.confirmed);
  if (!offered) return null;
  const ssh = { ...(connection.ssh as Body), host_key: offered.host_key };
  const trust = <Button onClick={() => onChange({ ...connection, ssh })}>Trust this key</Button>;
  return (
    <Notice tone="warn" title="Is this the bastion's key?" action={trust}>
      <span>
        Its {offered.host_key.split(" ")[0]} key has the fingerprint{" "}
        <code>{offered.fingerprint}</code>. Trust it only if <code>ssh-keygen -lf</code> prints the
        same for one of the bastion's <code>/etc/ssh/ssh_host_*_key.pub</code> files.
      </span>
    </Notice>
  );
}
