import { useEffect, useRef, useState } from "preact/hooks";
import { eventsOf, post } from "../api/client";
import type { Api, Run } from "../api/types";

export type Progress = {
  stage: string;
  hosts_total: number;
  hosts_done: number;
  rows_fetched: number;
};

type State = {
  busy: boolean;
  id?: string;
  request?: Api["RunRequest"];
  /** What was in the editor and the boxes when it started. */
  basis?: string;
  hosts: Api["HostOutcome"][];
  progress?: Progress;
  /** Only once it has ended. */
  run?: Run;
  error?: Error;
};

export type Runner = ReturnType<typeof useRun>;

/** Starts a run, or follows one, to its end. */
export function useRun() {
  const [state, setState] = useState<State>({ busy: false, hosts: [] });
  const following = useRef<AbortController>();
  useEffect(() => () => following.current?.abort(), []);

  async function follow(begin: () => Promise<string>, asked?: Pick<State, "request" | "basis">) {
    following.current?.abort();
    following.current = new AbortController();
    const { signal } = following.current;
    const note = (news: Partial<State>) =>
      signal.aborted || setState((earlier) => ({ ...earlier, ...news }));
    setState({ busy: true, hosts: [], ...asked });
    try {
      const id = await begin();
      const hosts: State["hosts"] = [];
      let run: Run | undefined;
      note({ id });
      for await (const { name, data } of eventsOf(`runs/${id}/events`, signal)) {
        if (name === "host") hosts.push(data as Api["HostOutcome"]);
        if (name === "progress") note({ progress: data as Progress, hosts: [...hosts] });
        if (name === "done") run = data as Run;
      }
      if (!run) throw new Error("The connection broke. The run may go on: look under Runs.");
      note({ busy: false, run });
    } catch (error) {
      note({ busy: false, error: error as Error });
    }
  }

  const headers = { Prefer: "respond-async" };
  return {
    ...state,
    start: (request: Api["RunRequest"], basis = state.basis) =>
      follow(async () => (await post<Run>("runs", request, { headers })).id, { request, basis }),
    open: (id: string) => follow(async () => encodeURIComponent(id)),
    cancel: () =>
      post(`runs/${state.id}/cancel`).catch((error) => setState((now) => ({ ...now, error }))),
  };
}
