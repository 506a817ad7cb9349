// Some readers take a column's type from the footer's key-value metadata, so a copy needs those entries too.

/** The entry in which Arrow records what Parquet's own types do not say, such as a time zone's name. */
const ARROW_KEY = "ARROW:schema";
/** GeoParquet's list of the columns of bytes that are geometries. */
const GEO_KEY = "geo";

export function selectMetadataToCopy(metadata: Record<string, string>): Record<string, string> {
  const arrow = metadata[ARROW_KEY];
  const geo = metadata[GEO_KEY] && removeGeoSummaries(metadata[GEO_KEY]);
  return { ...(arrow && { [ARROW_KEY]: arrow }), ...(geo && { [GEO_KEY]: geo }) };
}

/** The bounding box and the kinds of geometry describe one file's rows. An empty list of kinds means any. */
function removeGeoSummaries(geo: string): string | undefined {
  try {
    const parsed = JSON.parse(geo) as { columns: Record<string, object> };
    for (const column of Object.values(parsed.columns))
      Object.assign(column, { bbox: undefined, geometry_types: [] });
    return JSON.stringify(parsed);
  } catch {
    return undefined; // The entry is not GeoParquet's.
  }
}
