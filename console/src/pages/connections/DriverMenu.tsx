import { useState } from "preact/hooks";
import { useSession } from "../../api/session";
import type { Driver } from "../../api/types";
import { TextInput } from "../../forms/inputs";
import { Empty, Prose } from "../../ui/Notice";
import { Page } from "../../ui/Page";

const GROUPS: Record<Driver["group"], string> = {
  databases: "Databases",
  warehouses: "Warehouses and query engines",
  not_relational: "Not relational",
  files: "Files",
  services: "Services",
};

export const VERIFIED = {
  server: "Tested on the product itself.",
  engine: "Tested on the product's own engine, but not on its whole server.",
  protocol: "Tested on another product with the same protocol.",
  adapter: "Only the code that it shares with other drivers is tested.",
};

export function DriverMenu() {
  const { drivers } = useSession();
  const [search, setSearch] = useState("");
  const found = drivers.filter((each) =>
    `${each.name} ${each.type}`.toLowerCase().includes(search.trim().toLowerCase()),
  );

  function tile({ type, name, available, reason, runs_on, takes_queries }: Driver) {
    if (!available) {
      return (
        <div key={type} class="tile unavailable">
          <strong>{name}</strong>
          <span>
            <Prose text={reason ?? ""} />
          </span>
        </div>
      );
    }
    const baseDriver = drivers.find((each) => each.type === runs_on)?.name ?? runs_on;
    return (
      <a key={type} class="tile" href={`#/new/connections/${type}`}>
        <strong>{name}</strong>
        <span>
          {baseDriver
            ? `Runs on the ${baseDriver} driver`
            : takes_queries
              ? "Its own driver"
              : "A destination for pipelines"}
        </span>
      </a>
    );
  }

  return (
    <Page
      title="New connection"
      parent={["Connections", "/connections"]}
      about="Choose what to connect to. Drivers with a dashed border are unavailable and show the reason."
      actions={
        <TextInput
          type="search"
          label="Search"
          placeholder="Search"
          value={search}
          onChange={setSearch}
        />
      }
    >
      {Object.entries(GROUPS).map(([group, title]) => {
        const members = found.filter((each) => each.group === group);
        const inOrder = members.toSorted(
          (one, other) => Number(other.available) - Number(one.available),
        );
        return (
          members.length > 0 && (
            <section key={group} class="stack tight">
              <h2>{title}</h2>
              <div class="tiles">{inOrder.map(tile)}</div>
            </section>
          )
        );
      })}
      {!found.length && (
        <Empty title="Nothing matches">
          Try another name, or the product whose protocol it speaks.
        </Empty>
      )}
    </Page>
  );
}
