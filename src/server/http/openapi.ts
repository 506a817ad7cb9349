import { jsonSchemaTransform } from "fastify-type-provider-zod";
import { INTERNAL_FIELD_MARK } from "../../protocol/schemas/common.ts";

interface JsonSchema {
  [INTERNAL_FIELD_MARK]?: boolean;
  properties?: Record<string, JsonSchema>;
  required?: string[];
}

/** Turns a route's schemas into its entry in the OpenAPI document, without the fields that are marked as internal. */
export const describeRoute: typeof jsonSchemaTransform = (route) => {
  const described = jsonSchemaTransform(route);
  removeInternalFields(described.schema);
  return described;
};

function removeInternalFields(node: unknown): void {
  if (typeof node !== "object" || node === null) return;
  const schema: JsonSchema = node;
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    if (!field[INTERNAL_FIELD_MARK]) continue;
    delete schema.properties![name];
    schema.required &&= schema.required.filter((required) => required !== name);
  }
  for (const child of Object.values(node)) removeInternalFields(child);
}
