import { EncodeBuffer } from "../../../values/serialization/encode-buffer.ts";
import { findGroupingPrefixEnd, KeyEncoder } from "../../../values/serialization/sortable-keys.ts";
import type { EmitSink } from "../../../sdk/runtime/emit-guard.ts";
import { copyForShuffle } from "../../../values/deep-copy.ts";
import type { PlanLayout, InputSplit } from "../../../model/attempts/task-work.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { mapSplits } from "./map-splits.ts";
import type { JobScript, TypeScriptAttemptContext } from "./job-script.ts";

const SAMPLE_LIMITS = { splits: 64, records: 160_000, emitsPerSplit: 200_000, keysPerSplit: 4000, keyBytes: 256 };

interface SampledKey {
  bytes: Buffer;
  /** In proportion to how many of the job's keys this one stands for. */
  weight: number;
}

/**
 * Chooses the boundaries for a total order, as Hadoop's InputSampler does. Runs the job's `map` on the first records of
 * splits from all over the input, and returns the quantiles of the emitted keys, encoded and in base64.
 */
export async function samplePartitionBoundaries(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
  splits: InputSplit[],
  { reduces, folderColumns }: Omit<PlanLayout, "boundaries">,
): Promise<string[]> {
  const keyBuffer = new EncodeBuffer(wasm.view(wasm.kernels.allocate(wasm.maxLineBytes), wasm.maxLineBytes));
  // Takes every split if there are few, and otherwise evenly spaced ones.
  const chosen = splits.filter((_, index) => (index * SAMPLE_LIMITS.splits) % splits.length < SAMPLE_LIMITS.splits);
  const limit = Math.min(context.spec.limit ?? Infinity, Math.ceil(SAMPLE_LIMITS.records / chosen.length));
  const keys: SampledKey[] = [];
  await script.withSetupAndTeardown(async (calls) => {
    for (const split of chosen) {
      const sample = new KeySampler(keyBuffer, script.definition.groupBy);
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
  return weightedQuantiles(keys, reduces);
}

/** Returns the keys that cut the sample into `ranges` ranges of equal weight. */
function weightedQuantiles(keys: SampledKey[], ranges: number): string[] {
  const total = keys.reduce((sum, { weight }) => sum + weight, 0);
  const boundaries: string[] = [];
  let below = 0;
  for (const { bytes, weight } of keys.toSorted((a, b) => a.bytes.compare(b.bytes))) {
    below += weight;
    while (boundaries.length < ranges - 1 && below * ranges > (boundaries.length + 1) * total)
      boundaries.push(bytes.toString("base64"));
  }
  return boundaries;
}

/**
 * Keeps an evenly spread sample of bounded size: every key at first, then every second key, then every fourth, and so
 * on.
 */
class KeySampler implements EmitSink {
  readonly copy = copyForShuffle;
  kept: Buffer[] = [];
  seen = 0;
  readonly #bytes: Buffer;
  readonly #encoder: KeyEncoder;
  readonly #groupBy: number | undefined;
  #stride = 1;

  constructor(keyBuffer: EncodeBuffer, groupBy: number | undefined) {
    this.#bytes = keyBuffer.bytes;
    this.#encoder = new KeyEncoder(keyBuffer);
    this.#groupBy = groupBy;
  }

  write(key: unknown): void {
    const isSampled = this.seen % this.#stride === 0;
    this.seen++;
    if (!isSampled) return;
    const keyBytes = this.#encoder.encode(key);
    const end = findGroupingPrefixEnd(this.#bytes, 0, keyBytes, this.#groupBy);
    this.kept.push(Buffer.copyBytesFrom(this.#bytes, 0, Math.min(end, SAMPLE_LIMITS.keyBytes)));
    if (this.kept.length <= SAMPLE_LIMITS.keysPerSplit) return;
    this.kept = this.kept.filter((_, index) => index % 2 === 0);
    this.#stride *= 2;
  }
}
