import type { Draft } from "../../documents/useDocument";
import { useHints, WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import type { Models, Schema } from "../../forms/schema";
import { FiltersEditor } from "../../sources/FiltersEditor";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Page";
import { type Tab, Tabs } from "../../ui/Tabs";
import { aboutColumns, OUTPUT_MODELS, type Pipeline } from "./describe";
import { PreviewCard } from "./PreviewCard";
import type { Preview } from "./usePreview";

const KAFKA_FIELDS = ["_key", "_headers", "_timestamp", "_partition", "_offset"];

/** The form of `normalise`, without the steps that need all rows at once. */
function stepsForm(models: Models): Schema {
  const normalise = structuredClone(models.Pipeline?.properties?.normalise ?? {});
  const operations = normalise.items?.discriminator?.mapping;
  for (const operation of ["sort", "dedupe"]) delete operations?.[operation];
  return { properties: { normalise } };
}

/** The fields that the messages have, and those that the input adds. */
function fieldsOf({ input }: Pipeline, { reply }: Preview): string[] {
  const added = input.type === "kafka" ? [...KAFKA_FIELDS, ...(input.envelope ? ["_op"] : [])] : [];
  return [...new Set([...(reply?.fields ?? []), ...added])];
}

export function Mapping({ draft, preview }: { draft: Draft<Pipeline>; preview: Preview }) {
  const { models } = useHints();
  const { body, setBody } = draft;
  const { output, normalise, filters = [] } = body;
  const { suggestion, reply } = preview;
  const setOutput = (changed: Pipeline["output"]) => setBody({ ...body, output: changed });
  const form = {
    of: OUTPUT_MODELS[output.type],
    path: "output",
    value: output,
    onChange: setOutput,
  };
  const mappable = reply?.table_columns.filter((each) => !each.generated) ?? [];
  const topFields = reply?.fields.filter((path) => !path.includes(".")) ?? [];

  function takeSuggestion() {
    if (output.columns?.length && !confirm("Replace the columns that are listed?")) return;
    setOutput({ ...output, columns: suggestion });
  }

  const tabs: Tab[] = [
    {
      name: "Columns",
      count: output.columns?.length,
      body: () => (
        <WithHints
          suggestions={{ field: fieldsOf(body, preview), name: mappable.map(({ name }) => name) }}
        >
          <div class="row">
            <p class="muted grow">{aboutColumns(body)}</p>
            <Button disabled={!suggestion?.length} onClick={takeSuggestion}>
              Use the suggested mapping
            </Button>
          </div>
          <Fields {...form} only={["columns"]} bare />
          <Fields {...form} only={["on_extra_fields"]} />
        </WithHints>
      ),
    },
    {
      name: "Normalise",
      count: normalise?.length,
      body: () => (
        <>
          <p class="muted">Steps that tidy each message, in order, before it fills the columns.</p>
          <Fields of={stepsForm(models)} bare value={body} onChange={setBody} />
        </>
      ),
    },
    {
      name: "Filters",
      count: filters.length,
      body: () => (
        <>
          <p class="muted">
            Filters apply after Normalise. The status counts the messages that they leave out.
          </p>
          <FiltersEditor
            filters={filters}
            onChange={(changed) =>
              setBody({ ...body, filters: changed.length ? changed : undefined })
            }
          />
        </>
      ),
    },
  ];
  return (
    <WithHints error={preview.error} suggestions={{ column: topFields, columns: topFields }}>
      <Card>
        <Tabs label="Mapping" tabs={tabs} />
      </Card>
      <PreviewCard input={body.input} preview={preview} />
    </WithHints>
  );
}
