import type { Counters } from "../../../../model/counters.ts";
import { HowdahError } from "../../../../model/errors.ts";
import { KiB, MAX_UNREAD_INPUT_BYTES } from "../../../../model/limits.ts";
import type { WritableTypes } from "../../../../model/record-formats.ts";
import type { ProgramStage } from "../../../../model/spec.ts";
import { createRecordConverter } from "../../../../formats/typed-bytes/payload-conversion.ts";
import { BinaryOutputReader } from "../../../../formats/typed-bytes/binary-output-reader.ts";
import { LineReader } from "../../../../records/line-reader.ts";
import { describeProgram, programFailedError } from "../../../programs/program-errors.ts";
import { runProgram, type ProgramHost } from "../../../programs/run-program.ts";
import type { ProgramRole } from "../../../programs/find-program.ts";
import {
  frameSink,
  textSink,
  type ByteSource,
  type ByteConsumer,
  type Stage,
} from "../../../../records/sources-and-sinks.ts";
import { FRAMING, type Wasm } from "../../../../records/wasm.ts";

const WRITE_BYTES = 128 * KiB;

/** Thrown through the record source to stop it, once the program has stopped reading. */
class InputAbandonedError extends Error {}

/** Creates a stage that starts a program for each input, writes the records to its stdin, and parses its stdout. */
export function programStage(
  wasm: Wasm,
  spec: ProgramStage,
  role: ProgramRole,
  types: WritableTypes,
  taskHost: ProgramHost,
  counters: Counters,
): Stage {
  const host = { ...taskHost, environment: { ...taskHost.environment, ...spec.environment } };
  /** Writes to the stdin of the program that is running. The sink outlives each program, so each run sets this anew. */
  let send: ByteConsumer;
  const { stdinFraming, stdoutFraming } = spec;
  const recode = createRecordConverter(
    wasm,
    types,
    stdinFraming ?? "line",
    spec.stdin.parts,
    `the ${role}'s input`,
  );
  const framing = stdinFraming === "raw" ? FRAMING.lengths : FRAMING.none;
  const stdinSink = stdinFraming
    ? frameSink(wasm, framing, WRITE_BYTES, (bytes) => send(bytes))
    : textSink(wasm, spec.stdin, WRITE_BYTES, (bytes) => send(bytes));
  const reader = stdoutFraming
    ? new BinaryOutputReader(wasm, stdoutFraming)
    : new LineReader(wasm, { key: spec.stdout });
  const recordsSoFar = () => wasm.kernels.sinkRecords(stdinSink.address);

  return async (input, output) => {
    const recordsBefore = recordsSoFar();
    /** How much input was left after the program closed its stdin. */
    let unreadBytes = 0;
    /** Whether the program had been given enough records, when it closed its stdin, to be allowed to skip the rest. */
    let mayStop = false;
    let isInputAbandoned = false;
    let truncatedOutputError = undefined as HowdahError | void;

    const programResult = await runProgram(host, role, spec.command, {
      waitsForStdout: true,
      async writeStdin(stdin) {
        send = async (bytes) => {
          host.reporter.reportProgress();
          if (unreadBytes === 0) {
            const isStillReading = await stdin.write(bytes);
            if (isStillReading) return;
            mayStop = recordsSoFar() - recordsBefore >= (spec.mayStopAfterRecords ?? Infinity);
          }
          unreadBytes += bytes.length;
          if (unreadBytes > MAX_UNREAD_INPUT_BYTES && !mayStop) throw new InputAbandonedError();
        };
        try {
          const convertedInput = recode(input);
          await convertedInput(stdinSink);
          await stdinSink.drain();
        } catch (error) {
          if (!(error instanceof InputAbandonedError)) throw error;
          isInputAbandoned = true;
        }
      },
      async readStdout(stdout) {
        const progressReportingStdout: ByteSource = {
          read(into) {
            host.reporter.reportProgress();
            return stdout.read(into);
          },
        };
        truncatedOutputError = await reader.readInto(progressReportingStdout, output, `the ${role}'s output`);
      },
    });

    if (programResult.exit.code !== 0 && spec.mustExitZero)
      throw programFailedError(host, role, spec.command, programResult);
    if (truncatedOutputError) throw truncatedOutputError;
    if (isInputAbandoned) {
      throw new HowdahError(
        "INPUT_UNREAD",
        `${describeProgram(role, spec.command)} ended without reading all of its input.`,
        {
          remedy: "Make it read to the end, as in sh -c 'head; cat >/dev/null'.",
          stderr: programResult.log.tail,
        },
      );
    }
    programResult.log.addCountersTo(counters);
  };
}
