import { absolutePath } from "../client/locations.ts";
import type { OutputSpec, StageSpec } from "../model/spec.ts";
import { chooseClass } from "./classes.ts";
import type { Translation } from "./translation.ts";

const CODECS = { DefaultCodec: "deflate", DeflateCodec: "deflate", GzipCodec: "gzip" } as const;

/** `lastStage` is the one whose records reach the part files. */
export function translateOutput({ args, properties, directory }: Translation, lastStage: StageSpec): OutputSpec {
  chooseClass(args.first("outputformat") ?? "TextOutputFormat", "output format", { TextOutputFormat: true });
  const isKeyOnly = lastStage.kind === "program" && lastStage.stdout.kind === "line";
  const codec = properties.text("mapreduce.output.fileoutputformat.compress.codec") ?? "DefaultCodec";
  const compressed = properties.flag("mapreduce.output.fileoutputformat.compress", false);
  return {
    path: absolutePath(args.first("output")!, directory),
    overwrite: args.has("overwrite"),
    layout: {
      parts: isKeyOnly ? "key" : "both",
      separator: properties.text("mapreduce.output.textoutputformat.separator") ?? "\t",
    },
    compression: compressed ? chooseClass(codec, "output codec", CODECS) : null,
    lazy: args.has("lazyOutput"),
    successMarker: properties.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true),
  };
}
