import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { get, listAll } from "./client";
import type { Api, Connection, Driver, Named } from "./types";

/** Who is signed in, and what they may do. The API decides; this only hides what it would refuse. */
export async function loadSession() {
  const [me, connections, drivers] = await Promise.all([
    get<Api["Me"]>("me"),
    listAll<Named<Connection>>("connections"),
    // Streams and pipelines are still worth showing while the query runner is down.
    get<{ items: Driver[] }>("drivers").then(
      (page) => page.items,
      () => [],
    ),
  ]);
  const driverOf = (name?: string | null) => {
    const type = connections.find((each) => each.name === name)?.type;
    return drivers.find((driver) => driver.type === type);
  };
  const mayQuery = (name: string) => me.admin || me.connections[name] === "query";
  // A writable connection is only for pipelines' outputs.
  const names = connections.filter((each) => !each.writable).map((each) => each.name);
  const queryable = names.filter((name) => mayQuery(name) && driverOf(name)?.takes_queries);
  return {
    me,
    connections,
    drivers,
    driverOf,
    mayQuery,
    writesQueries: me.admin || names.some(mayQuery),
    queryable,
    /** Those that a collection can point at other hosts. */
    fleetConnections: queryable.filter((name) => driverOf(name)?.fans_out),
    /** Those that a pipeline can write to. */
    destinations: connections.filter((each) => each.type === "tidepool" || each.writable),
    connectionsOfType: (type: string) =>
      connections.filter((c) => c.type === type).map((c) => c.name),
  };
}

export type Session = Awaited<ReturnType<typeof loadSession>> & { reload: () => void };

export const SessionContext = createContext<Session | null>(null);

export const useSession = () => useContext(SessionContext) as Session;
