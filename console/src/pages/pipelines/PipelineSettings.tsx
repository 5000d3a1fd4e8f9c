import { NameFields } from "../../documents/DocumentPage";
import type { Draft } from "../../documents/useDocument";
import { Fields } from "../../forms/Fields";
import type { SetAside } from "../../forms/SetAside";
import { Card } from "../../ui/Page";
import { DestinationCard } from "./DestinationCard";
import type { Pipeline } from "./describe";
import { InputCard } from "./InputCard";

export function PipelineSettings({ draft, aside }: { draft: Draft<Pipeline>; aside: SetAside }) {
  return (
    <>
      <Card>
        <NameFields draft={draft} />
      </Card>
      <InputCard draft={draft} aside={aside} />
      <DestinationCard draft={draft} />
      <Card title="Buffer">
        <Fields of="Pipeline" only={["buffer"]} bare value={draft.body} onChange={draft.setBody} />
      </Card>
    </>
  );
}
