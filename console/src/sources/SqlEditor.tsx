import { autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { MariaSQL, MySQL, PostgreSQL, SQLite, sql } from "@codemirror/lang-sql";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { Compartment } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Api } from "../api/types";

type Props = {
  label: string;
  value: string;
  onChange: (text: string) => void;
  tables?: Api["TableSchema"][];
  driver?: string;
  example?: string;
};

const DIALECTS = new Map([
  ["mysql", MySQL],
  ["mariadb", MariaSQL],
  ["sqlite", SQLite],
]);
const nonce = document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";
const language = new Compartment();
// Mod-Enter is left to the page, which runs the query.
const keys = [...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap].filter(
  (binding) => binding.key !== "Mod-Enter",
);

function sqlLanguage(tables: Api["TableSchema"][], driver?: string) {
  const dialect = DIALECTS.get(driver ?? "") ?? PostgreSQL;
  const schema = Object.fromEntries(
    tables.map((table) => [
      table.name,
      table.columns.map(({ name, type }) => ({ label: name, detail: type, type: "property" })),
    ]),
  );
  const defaultTable = tables.length === 1 ? tables[0]?.name : undefined;
  return sql({ dialect, schema, defaultTable, defaultSchema: "public" });
}

export function SqlEditor({ label, value, onChange, tables, driver, example = "" }: Props) {
  const container = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>();
  const report = useRef(onChange);
  report.current = onChange;

  useLayoutEffect(() => {
    view.current = new EditorView({
      parent: container.current as HTMLElement,
      extensions: [
        EditorView.cspNonce.of(nonce),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.lineWrapping,
        EditorView.updateListener.of((update) => {
          const isTyped = update.transactions.some((each) => !each.isUserEvent("given"));
          if (update.docChanged && isTyped) report.current(update.state.doc.toString());
        }),
        [lineNumbers(), history(), closeBrackets(), bracketMatching(), autocompletion()],
        [keymap.of(keys), syntaxHighlighting(classHighlighter), language.of([])],
        example ? placeholder(example) : [],
      ],
    });
    return () => view.current?.destroy();
  }, [label, example]);

  useLayoutEffect(() => {
    const current = view.current?.state.doc.toString() ?? "";
    if (current !== value.replaceAll("\r\n", "\n")) {
      const changes = { from: 0, to: current.length, insert: value };
      view.current?.dispatch({ changes, userEvent: "given" });
    }
  });

  useEffect(() => {
    view.current?.dispatch({ effects: language.reconfigure(sqlLanguage(tables ?? [], driver)) });
  }, [tables, driver]);

  return <div class="sql" ref={container} />;
}
