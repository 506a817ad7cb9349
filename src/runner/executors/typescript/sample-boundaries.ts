import { EncodeBuffer } from "../../../values/serialization/encode-buffer.ts";
import { findGroupingPrefixEnd, KeyEncoder } from "../../../values/serialization/sortable-keys.ts";
import type { EmitSink } from "../../../sdk/runtime/emit-guard.ts";
import { copyForShuffle } from "../../../values/deep-copy.ts";
import type { PlanLayout, InputSplit } from "../../../model/attempts/task-work.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { mapSplits } from "./map-splits.ts";
import type { JobScript, TypeScriptAttemptContext } from "./job-script.ts";

const SAMPLE_LIMITS = { splits: 64, records: 160_000, emitsPerSplit: 200_000, keysPerSplit: 4000, keyBytes: 256 };

/** Runs the job's map on the starts of splits all over the input, and cuts the keys that it emits into equal ranges. */
export async function samplePartitionBoundaries(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
  splits: InputSplit[],
  { reduces, folderColumns }: Omit<PlanLayout, "boundaries">,
): Promise<string[]> {
  const space = new EncodeBuffer(wasm.view(wasm.kernels.allocate(wasm.maxLineBytes), wasm.maxLineBytes));
  const chosen = splits.filter((_, index) => (index * SAMPLE_LIMITS.splits) % splits.length < SAMPLE_LIMITS.splits);
  const limit = Math.min(context.spec.limit ?? Infinity, Math.ceil(SAMPLE_LIMITS.records / chosen.length));
  const keys: { bytes: Buffer; weight: number }[] = [];
  await script.withSetupAndTeardown(async (calls) => {
    for (const split of chosen) {
      const sample = new KeySampler(space, script.definition.groupBy);
      const shouldContinue = () => sample.seen < SAMPLE_LIMITS.emitsPerSplit;
      const mapOptions = {
        splits: [split],
        folderColumns,
        calls,
        sink: sample,
        limit,
        shouldContinue,
        onBadRecord() {},
      };
      const records = await wasm.withAllocationScope(() => mapSplits(context, wasm, script, mapOptions));
      // A long split, or one whose records emit more, stands for more of the job's keys.
      const weight = (split.length * (sample.seen / Math.max(records, 1))) / sample.kept.length;
      keys.push(...sample.kept.map((bytes) => ({ bytes, weight })));
    }
  });
  const total = keys.reduce((sum, { weight }) => sum + weight, 0);
  const boundaries: string[] = [];
  let below = 0;
  for (const { bytes, weight } of keys.toSorted((a, b) => a.bytes.compare(b.bytes))) {
    below += weight;
    while (boundaries.length < reduces - 1 && below * reduces > (boundaries.length + 1) * total)
      boundaries.push(bytes.toString("base64"));
  }
  return boundaries;
}

/** Keeps every key at first, then every second, and so on, so that those kept are spread evenly. */
class KeySampler implements EmitSink {
  readonly copy = copyForShuffle;
  kept: Buffer[] = [];
  seen = 0;
  readonly #bytes: Buffer;
  readonly #encoder: KeyEncoder;
  readonly #groupBy: number | undefined;
  #stride = 1;

  constructor(space: EncodeBuffer, groupBy: number | undefined) {
    this.#bytes = space.bytes;
    this.#encoder = new KeyEncoder(space);
    this.#groupBy = groupBy;
  }

  write(key: unknown): void {
    if (this.seen++ % this.#stride !== 0) return;
    const end = findGroupingPrefixEnd(this.#bytes, 0, this.#encoder.encode(key), this.#groupBy);
    this.kept.push(Buffer.copyBytesFrom(this.#bytes, 0, Math.min(end, SAMPLE_LIMITS.keyBytes)));
    if (this.kept.length <= SAMPLE_LIMITS.keysPerSplit) return;
    this.kept = this.kept.filter((_, index) => index % 2 === 0);
    this.#stride *= 2;
  }
}
