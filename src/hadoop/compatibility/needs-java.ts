import { HowdahError } from "../../model/errors.ts";

const JAVA_REMEDY =
  "Run the job with `mapred streaming` in a Hadoop home that has Java, which `howdah hadoop-home DIR --java` makes.";

/** Refuses a job that only Hadoop's own streaming jar can run. A Hadoop home with Java runs that jar instead. */
export class NeedsJavaError extends HowdahError {
  /** The part of the job that needs Java, such as "the partitioner com.example.ByDay". */
  readonly reason: string;

  /** `advice` says how to do without Java, and `suggestion` is the built-in class that the user may have meant. */
  constructor(reason: string, advice: string, suggestion?: string) {
    const remedy = suggestion
      ? `Did you mean ${suggestion}? ${advice}`
      : `${JAVA_REMEDY} There is also a way without Java. ${advice}`;
    super("UNSUPPORTED", `Howdah does not support ${reason} without Java.`, { remedy });
    this.reason = reason;
  }
}
