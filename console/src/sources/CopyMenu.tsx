import { useSession } from "../api/session";
import type { Named, Source } from "../api/types";
import { useList } from "../api/useLoad";
import { Menu } from "../ui/Menu";
import { connectionsOf } from "./nesting";

export const COPY_HELP =
  "A source from the library is copied: later edits to one do not affect the other. " +
  "Its connection, and any library collection, locations, variables or followed sources, stay linked.";

export function CopyMenu({ onCopy }: { onCopy: (name: string, source: Source) => void }) {
  const { mayQuery } = useSession();
  const library = useList<Named<Source>>("library/sources").data ?? [];
  const items = library
    .filter((source) => connectionsOf([source], { sources: library }).every(mayQuery))
    .map(({ name, ...source }) => [name, () => onCopy(name, source)]);
  return items.length ? (
    <Menu label="Copy from library" icon="library" items={Object.fromEntries(items)} />
  ) : null;
}
