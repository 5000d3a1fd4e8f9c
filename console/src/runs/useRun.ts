import { useEffect, useRef, useState } from "preact/hooks";
import { post, readEvents } from "../api/client";
import type { Api, Run } from "../api/types";

export type Progress = {
  stage: "fetching" | "shaping" | "checksumming" | "comparing";
  hosts_total: number;
  hosts_done: number;
  rows_fetched: number;
  keys_compared?: number;
  share_compared?: number;
};

type State = {
  busy: boolean;
  id?: string;
  request?: Api["RunRequest"];
  /** The source and parameter values at the start, to detect a stale result. */
  inputKey?: string;
  hosts: Api["HostOutcome"][];
  progress?: Progress;
  /** Set once the run has ended. */
  run?: Run;
  error?: Error;
};

export type Runner = ReturnType<typeof useRun>;

/** Starts a run, or follows one, to its end. */
export function useRun() {
  const [state, setState] = useState<State>({ busy: false, hosts: [] });
  const following = useRef<AbortController>();
  useEffect(() => () => following.current?.abort(), []);

  async function follow(
    begin: () => Promise<string>,
    initial?: Pick<State, "request" | "inputKey">,
    shownIfRefused?: Run,
  ) {
    following.current?.abort();
    following.current = new AbortController();
    const { signal } = following.current;
    const update = (changes: Partial<State>) =>
      signal.aborted || setState((earlier) => ({ ...earlier, ...changes }));
    setState({ busy: true, hosts: [], ...initial });
    try {
      const id = await begin();
      const hosts: State["hosts"] = [];
      let run: Run | undefined;
      update({ id });
      for await (const { name, data } of readEvents(`runs/${id}/events`, signal)) {
        if (name === "host") hosts.push(data as Api["HostOutcome"]);
        if (name === "progress") update({ progress: data as Progress, hosts: [...hosts] });
        if (name === "done") run = data as Run;
      }
      if (!run)
        throw new Error("The connection was lost. The run may still be in progress: check Runs.");
      update({ busy: false, run });
    } catch (error) {
      update({ busy: false, error: error as Error, run: shownIfRefused });
    }
  }

  const headers = { Prefer: "respond-async" };
  return {
    ...state,
    start: (request: Api["RunRequest"], inputKey: string) =>
      follow(async () => (await post<Run>("runs", request, { headers })).id, { request, inputKey }),
    /** Asks the hosts that did not answer, and keeps the rows of those that did. */
    retry: (run: Run) =>
      follow(
        async () => (await post<Run>(`runs/${run.id}/retry`, undefined, { headers })).id,
        { request: state.request, inputKey: state.inputKey },
        run,
      ),
    open: (id: string) => follow(async () => encodeURIComponent(id)),
    cancel: () =>
      post(`runs/${state.id}/cancel`).catch((error) => setState((now) => ({ ...now, error }))),
  };
}
