import type { ComponentChildren, ComponentType } from "preact";
import { useSession } from "../api/session";
import type { Column, NestedSource, Source } from "../api/types";
import { useNames } from "../api/useLoad";
import { Select } from "../forms/inputs";
import { Labelled } from "../forms/Labelled";
import { Segments } from "../forms/Segments";
import type { SetAside } from "../forms/SetAside";
import { blankSource } from "./drafts";
import { isInline, libraryNameOf } from "./nesting";

export type EditorProps = {
  source: Source;
  onChange: (source: Source) => void;
  columns: Column[];
  /** The id of each input's latest run, whose columns the editor suggests. */
  inputRuns?: Record<string, string>;
  path?: string;
  aside?: SetAside;
};

const KINDS = {
  inline: { label: "Own query", about: "The query is kept here." },
  library: {
    label: "Follow the library",
    about: "Linked: each run uses the library's source as it is at that time.",
  },
};

type Props = Omit<EditorProps, "source" | "onChange" | "aside"> & {
  value: NestedSource;
  onChange: (value: NestedSource) => void;
  aside: SetAside;
  /** The source editor. It is passed in because it also contains this one. */
  Editor: ComponentType<EditorProps>;
  actions?: ComponentChildren;
};

/** A source within another: an input, or the query that lists a collection's members. */
export function NestedSourceEditor({ value, onChange, Editor, actions, ...editor }: Props) {
  const session = useSession();
  const { aside, path } = editor;
  const kind = isInline(value) ? "inline" : "library";
  const names = useNames(kind === "library" ? "library/sources" : null);

  function changeKind(to: keyof typeof KINDS) {
    aside.keep(kind, value);
    onChange(aside.get<NestedSource>(to) ?? (to === "inline" ? blankSource(session) : "library/"));
  }

  return (
    <Segments label="Kept" options={KINDS} value={kind} onChange={changeKind} actions={actions}>
      {isInline(value) ? (
        <Editor {...editor} source={value} onChange={onChange} aside={aside.part("source")} />
      ) : (
        <div class="fields">
          <Labelled label="Library source" path={path} required>
            {(id) => (
              <Select
                id={id}
                options={names}
                value={libraryNameOf(value)}
                onChange={(name) => onChange(`library/${name}`)}
              />
            )}
          </Labelled>
        </div>
      )}
    </Segments>
  );
}
