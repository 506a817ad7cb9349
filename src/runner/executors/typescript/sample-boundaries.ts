import { ByteSpace } from "../../../values/serialization/byte-space.ts";
import { endOfGroup, KeyEncoder } from "../../../values/serialization/keys.ts";
import type { Sink } from "../../../sdk/task-calls.ts";
import { copyForShuffle } from "../../../values/copy.ts";
import type { Layout, Split } from "../../../model/work.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { feed } from "./feeder.ts";
import type { Script, ScriptContext } from "./script.ts";

const SAMPLE = { splits: 64, records: 160_000, emitsPerSplit: 200_000, keysPerSplit: 4000, keyBytes: 256 };

/** Runs the job's map on the starts of splits all over the input, and cuts the keys that it emits into equal ranges. */
export async function sampleBoundaries(
  context: ScriptContext,
  wasm: Wasm,
  script: Script,
  splits: Split[],
  { reduces, folderColumns }: Omit<Layout, "boundaries">,
): Promise<string[]> {
  const space = new ByteSpace(wasm.view(wasm.kernels.allocate(wasm.maxLineBytes), wasm.maxLineBytes));
  const chosen = splits.filter((_, index) => (index * SAMPLE.splits) % splits.length < SAMPLE.splits);
  const limit = Math.min(context.spec.limit ?? Infinity, Math.ceil(SAMPLE.records / chosen.length));
  const keys: { bytes: Buffer; weight: number }[] = [];
  await script.within(async (calls) => {
    for (const split of chosen) {
      const sample = new KeySample(space, script.definition.groupBy);
      const goesOn = () => sample.seen < SAMPLE.emitsPerSplit;
      const feeding = { splits: [split], folderColumns, calls, sink: sample, limit, goesOn, onBad() {} };
      const records = await wasm.scoped(() => feed(context, wasm, script, feeding));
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
class KeySample implements Sink {
  readonly copy = copyForShuffle;
  kept: Buffer[] = [];
  seen = 0;
  readonly #bytes: Buffer;
  readonly #encoder: KeyEncoder;
  readonly #groupBy: number | undefined;
  #stride = 1;

  constructor(space: ByteSpace, groupBy: number | undefined) {
    this.#bytes = space.bytes;
    this.#encoder = new KeyEncoder(space);
    this.#groupBy = groupBy;
  }

  write(key: unknown): void {
    if (this.seen++ % this.#stride !== 0) return;
    const end = endOfGroup(this.#bytes, 0, this.#encoder.encode(key), this.#groupBy);
    this.kept.push(Buffer.copyBytesFrom(this.#bytes, 0, Math.min(end, SAMPLE.keyBytes)));
    if (this.kept.length <= SAMPLE.keysPerSplit) return;
    this.kept = this.kept.filter((_, index) => index % 2 === 0);
    this.#stride *= 2;
  }
}
