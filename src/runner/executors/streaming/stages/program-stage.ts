import type { Counters } from "../../../../model/counters.ts";
import { HowdahError } from "../../../../model/errors.ts";
import { KiB, MAX_UNREAD_BYTES } from "../../../../model/limits.ts";
import type { RecordTypes } from "../../../../model/record-formats.ts";
import type { ProgramStage } from "../../../../model/spec.ts";
import { recoder } from "../../../../formats/typed-bytes/forms.ts";
import { FramedReader } from "../../../../formats/typed-bytes/framed-reader.ts";
import { LineReader } from "../../../../records/line-reader.ts";
import { nameOf, programFailed, runProgram, type ProgramHost } from "../../../programs/program.ts";
import type { Role } from "../../../programs/resolve.ts";
import { frameSink, textSink, type ByteSource, type Consumer, type Stage } from "../../../../records/streams.ts";
import { FRAMING, type Wasm } from "../../../../records/wasm.ts";

const WRITE_BYTES = 128 * KiB;

/** Unwinds the source of a program that has stopped reading. */
class Abandoned extends Error {}

/** Records of `types` go to a program's stdin, and its stdout comes back as records. */
export function programStage(
  wasm: Wasm,
  spec: ProgramStage,
  role: Role,
  types: RecordTypes,
  taskHost: ProgramHost,
  counters: Counters,
): Stage {
  const host = { ...taskHost, environment: { ...taskHost.environment, ...spec.environment } };
  let send: Consumer;
  const { stdinFraming, stdoutFraming } = spec;
  const recode = recoder(wasm, types, stdinFraming ?? "line", spec.stdin.parts, `the ${role}'s input`);
  const given = stdinFraming
    ? frameSink(wasm, stdinFraming === "raw" ? FRAMING.lengths : FRAMING.none, WRITE_BYTES, (bytes) => send(bytes))
    : textSink(wasm, spec.stdin, WRITE_BYTES, (bytes) => send(bytes));
  const reader = stdoutFraming ? new FramedReader(wasm, stdoutFraming) : new LineReader(wasm, { key: spec.stdout });
  const recordsSoFar = () => wasm.kernels.sinkRecords(given.address);

  return async (input, output) => {
    const recordsBefore = recordsSoFar();
    let unreadBytes = 0;
    let mayStop = false;
    let abandoned = false;
    let unfinished = undefined as HowdahError | void;

    const finished = await runProgram(host, role, spec.command, {
      waitsForStdout: true,
      async feed(stdin) {
        send = async (bytes) => {
          host.reporter.touch();
          if (unreadBytes === 0) {
            if (await stdin.write(bytes)) return;
            mayStop = recordsSoFar() - recordsBefore >= (spec.mayStopAfterRecords ?? Infinity);
          }
          unreadBytes += bytes.length;
          if (unreadBytes > MAX_UNREAD_BYTES && !mayStop) throw new Abandoned();
        };
        try {
          await recode(input)(given);
          await given.drain();
        } catch (error) {
          if (!(error instanceof Abandoned)) throw error;
          abandoned = true;
        }
      },
      async collect(stdout) {
        const watched: ByteSource = { read: (into) => (host.reporter.touch(), stdout.read(into)) };
        unfinished = await reader.pour(watched, output, `the ${role}'s output`);
      },
    });

    if (finished.exit.code !== 0 && spec.mustExitZero) throw programFailed(host, role, spec.command, finished);
    if (unfinished) throw unfinished;
    if (abandoned) {
      throw new HowdahError(
        "INPUT_UNREAD",
        `${nameOf(role, spec.command)} ended without reading all of its input.`,
        {
          remedy: "Make it read to the end, as in sh -c 'head; cat >/dev/null'.",
          stderr: finished.log.tail,
        },
      );
    }
    finished.log.addCountersTo(counters);
  };
}
