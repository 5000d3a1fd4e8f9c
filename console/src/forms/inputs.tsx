import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button } from "../ui/Button";

type Shared = { id?: string; label?: string; placeholder?: string; suggestions?: string[] };

type TextProps = Shared & {
  value: string;
  onChange: (text: string) => void;
  type?: "text" | "password" | "search" | "datetime-local";
  autofocus?: boolean;
  lines?: number;
  /** What is wrong with the text. It stops the form from being sent. */
  fault?: string;
};

function Suggestions({ id, values }: { id: string; values?: string[] }) {
  return (
    <datalist id={id}>
      {values?.map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}

export function TextInput({
  label,
  suggestions,
  onChange,
  type,
  lines,
  fault,
  ...rest
}: TextProps) {
  const listId = useId();
  const control = useRef<HTMLInputElement & HTMLTextAreaElement>(null);
  useLayoutEffect(() => control.current?.setCustomValidity(fault ?? ""), [fault]);
  const shared = {
    ...rest,
    ref: control,
    spellcheck: false,
    autocomplete: type === "password" ? "new-password" : "off",
    "aria-label": label,
    onInput: () => onChange(control.current?.value ?? ""),
  };
  return (
    <>
      {lines ? (
        <textarea {...shared} rows={Math.min(14, Math.max(lines, rest.value.split("\n").length))} />
      ) : suggestions?.length ? (
        <input {...shared} list={listId} />
      ) : (
        <input {...shared} type={(type ?? "text") as "text"} />
      )}
      {!!suggestions?.length && <Suggestions id={listId} values={suggestions} />}
      {fault && <span class="fault">{fault}</span>}
    </>
  );
}

type ParsedProps<T> = Shared & {
  value: T | undefined;
  onChange: (value: T | undefined) => void;
  parse: (text: string) => T;
  format: (value: T) => string;
  lines?: number;
};

/** Keeps the typed text while it still parses to `value`. Blank text means undefined. */
export function ParsedInput<T>({ value, onChange, parse, format, ...rest }: ParsedProps<T>) {
  const toText = (given: T | undefined) => (given === undefined ? "" : format(given));
  const [typed, setTyped] = useState<{ text: string; formatted: string; fault?: string }>();
  const current = typed?.formatted === toText(value) ? typed : undefined;
  function read(text: string) {
    try {
      const parsed = text.trim() ? parse(text) : undefined;
      setTyped({ text, formatted: toText(parsed) });
      onChange(parsed);
    } catch (error) {
      setTyped({ text, formatted: toText(value), fault: (error as Error).message });
    }
  }
  const text = current?.text ?? toText(value);
  return <TextInput {...rest} value={text} fault={current?.fault} onChange={read} />;
}

type SelectProps = Shared & {
  value: string;
  onChange: (value: string) => void;
  options: string[] | Record<string, string>;
};

export function Select({ id, label, value, onChange, options, placeholder }: SelectProps) {
  const pairs = Array.isArray(options) ? options.map((o) => [o, o]) : Object.entries(options);
  const isListed = pairs.some(([option]) => option === value);
  return (
    <select
      id={id}
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {!isListed && <option value={value}>{value || placeholder || "Choose…"}</option>}
      {pairs.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

type WordsProps = Shared & { value: string[]; onChange: (words: string[]) => void };

/** A list of names. Enter adds one, and so does leaving the box. */
export function WordsInput({ id, value, onChange, suggestions }: WordsProps) {
  const listId = useId();
  function add(box: HTMLInputElement) {
    const word = box.value.trim();
    box.value = "";
    if (word && !value.includes(word)) onChange([...value, word]);
  }
  return (
    <div class="words">
      {value.map((word) => (
        <span key={word} class="word">
          {word || '""'}
          <Button
            icon="remove"
            label={`Remove ${word}`}
            onClick={() => onChange(value.filter((each) => each !== word))}
          />
        </span>
      ))}
      <input
        id={id}
        list={listId}
        autocomplete="off"
        placeholder="Add…"
        onChange={(event) => add(event.currentTarget)}
        onKeyDown={(event) => event.key === "Enter" && add(event.currentTarget)}
      />
      <Suggestions id={listId} values={suggestions?.filter((each) => !value.includes(each))} />
    </div>
  );
}
