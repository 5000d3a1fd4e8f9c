import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Button } from "../ui/Button";
import { TextInput } from "./inputs";

type ItemsProps<T> = {
  noun: string;
  items: T[];
  onChange: (items: T[]) => void;
  blank: () => T;
  ordered?: boolean;
  children: (item: T, change: (item: T) => void, index: number) => ComponentChildren;
};

/** A list whose items can be added, removed and moved. */
export function Items<T>({ noun, items, onChange, blank, ordered, children }: ItemsProps<T>) {
  const without = (index: number) => items.toSpliced(index, 1);
  const move = (from: number, to: number) =>
    onChange(without(from).toSpliced(to, 0, items[from] as T));
  return (
    <div class="items">
      {items.map((item, index) => {
        const which = `${noun} ${index + 1}`;
        return (
          <div key={index} class="item">
            <div class="fields">
              {children(item, (changed) => onChange(items.with(index, changed)), index)}
            </div>
            <div class="item-actions">
              {ordered && (
                <>
                  <Button
                    icon="up"
                    label={`Move ${which} up`}
                    disabled={index === 0}
                    onClick={() => move(index, index - 1)}
                  />
                  <Button
                    icon="down"
                    label={`Move ${which} down`}
                    disabled={index === items.length - 1}
                    onClick={() => move(index, index + 1)}
                  />
                </>
              )}
              <Button
                icon="remove"
                label={`Remove ${which}`}
                onClick={() => onChange(without(index))}
              />
            </div>
          </div>
        );
      })}
      <Button icon="add" onClick={() => onChange([...items, blank()])}>
        Add {noun}
      </Button>
    </div>
  );
}

type EntriesProps<T> = {
  noun: string;
  keyLabel: string;
  keys?: string[];
  /** Keys that are in use outside this map. */
  taken?: string[];
  value: Record<string, T> | undefined;
  onChange: (value: Record<string, T>) => void;
  blank: () => T;
  children: (value: T, change: (value: T) => void, key: string) => ComponentChildren;
};

/** Edits a map. Rows are kept in state because keys can be duplicated while typing. */
export function Entries<T>({
  keyLabel,
  keys,
  taken,
  value,
  onChange,
  blank,
  noun,
  children,
}: EntriesProps<T>) {
  const [rows, setRows] = useState<[string, T][]>([]);
  const lastEmitted = useRef<unknown>(null);
  const entries = lastEmitted.current === value ? rows : Object.entries(value ?? {});
  function change(changed: [string, T][]) {
    const map = Object.fromEntries(changed);
    lastEmitted.current = map;
    setRows(changed);
    onChange(map);
  }
  return (
    <Items<[string, T]> noun={noun} items={entries} onChange={change} blank={() => ["", blank()]}>
      {([key, entryValue], changeEntry, index) => (
        <>
          <div class="field">
            <span class="label">{keyLabel}</span>
            <TextInput
              label={keyLabel}
              value={key}
              suggestions={keys}
              fault={
                entries.findIndex(([other]) => other === key) < index || taken?.includes(key)
                  ? "This key is already in use."
                  : ""
              }
              onChange={(text) => changeEntry([text, entryValue])}
            />
          </div>
          {children(entryValue, (changed) => changeEntry([key, changed]), key)}
        </>
      )}
    </Items>
  );
}
