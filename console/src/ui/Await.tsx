import type { ComponentChildren } from "preact";
import type { Loaded } from "../api/useLoad";
import { Button } from "./Button";
import { Notice } from "./Notice";

type Props<T> = { loaded: Loaded<T>; children: (data: T) => ComponentChildren };

export function Await<T>({ loaded: { data, error, reload }, children }: Props<T>) {
  return (
    <>
      {error && (
        <Notice
          tone="bad"
          title={data === undefined ? undefined : "The data below is out of date."}
          action={<Button onClick={reload}>Try again</Button>}
        >
          {error.message}
        </Notice>
      )}
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <p class="loading" role="status">
          Loading…
        </p>
      )}
    </>
  );
}
