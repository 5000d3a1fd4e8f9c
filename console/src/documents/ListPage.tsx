import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Named } from "../api/types";
import { useList } from "../api/useLoad";
import { TextInput } from "../forms/inputs";
import { Await } from "../ui/Await";
import { AddLink } from "../ui/Button";
import { Empty } from "../ui/Notice";
import { Page } from "../ui/Page";
import { type Cells, Pager, Table } from "../ui/Table";
import type { Kind } from "./kinds";

const PAGE_SIZE = 50;

type Props<T> = {
  kind: Kind;
  title?: string;
  about: string;
  mayAdd: boolean;
  cells: Cells<Named<T>>;
  children?: ComponentChildren;
};

export function ListPage<T extends { description?: string }>(props: Props<T>) {
  const { kind, title = kind.plural, about, mayAdd, children } = props;
  const list = useList<Named<T>>(kind.path);
  const [{ search, start }, setView] = useState({ search: "", start: 0 });
  const turnTo = (first: number) => () => setView({ search, start: first });
  const matches = (item: Named<T>) =>
    `${item.name} ${item.description ?? ""}`.toLowerCase().includes(search.trim().toLowerCase());
  const cells: Cells<Named<T>> = {
    Name: (item) => (
      <>
        <a class="name" href={`#/${kind.path}/${item.name}`}>
          {item.name}
        </a>
        <p class="muted">{item.description}</p>
      </>
    ),
    ...props.cells,
  };

  function listing(all: Named<T>[]) {
    const found = all.filter(matches);
    if (!all.length) {
      return (
        <Empty title={`No ${kind.noun}s yet`}>
          {mayAdd ? `Make the first with New ${kind.noun}.` : "Ask an admin for access to one."}
        </Empty>
      );
    }
    if (!found.length) return <Empty title="Nothing matches">Try a shorter search.</Empty>;
    return (
      <>
        <Table items={found.slice(start, start + PAGE_SIZE)} cells={cells} />
        <Pager
          back={start ? turnTo(start - PAGE_SIZE) : undefined}
          forward={start + PAGE_SIZE < found.length ? turnTo(start + PAGE_SIZE) : undefined}
        />
      </>
    );
  }

  const actions = (
    <>
      <TextInput
        type="search"
        label="Search"
        placeholder="Search"
        value={search}
        onChange={(text) => setView({ search: text, start: 0 })}
      />
      {mayAdd && <AddLink to={`/new/${kind.path}`}>New {kind.noun}</AddLink>}
    </>
  );
  return (
    <Page title={title} about={about} actions={actions}>
      {children}
      <Await loaded={list}>{listing}</Await>
    </Page>
  );
}
