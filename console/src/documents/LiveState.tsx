import { useGet } from "../api/useLoad";
import { Badge } from "../ui/Badge";

const EVERY_MS = 5000;

type Props<T> = { path: string; describe: (status: T) => string };

/** The state of a stream or a pipeline, in a list. */
export function LiveState<T extends { state: string }>({ path, describe }: Props<T>) {
  const { data, error } = useGet<T>(`${path}/status`, EVERY_MS);
  if (error || !data)
    return (
      <span class="muted" title={error?.message}>
        {error ? "Unknown" : "…"}
      </span>
    );
  return (
    <div class="row">
      <Badge>{data.state}</Badge>
      <span class="muted">{describe(data)}</span>
    </div>
  );
}
