// Howdah's fixed limits. Each has a row in docs/reference/limits.md, and an error that states it.

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

export const MAX_LINE_BYTES = 64 * MiB;
/** The decompressed size of one chunk of Snappy or LZ4. */
export const MAX_CODEC_CHUNK_BYTES = 64 * MiB;
/** The size of a SequenceFile's record or block, whether stored or decompressed. */
export const MAX_SEQUENCE_BLOCK_BYTES = 128 * MiB;
/** A SequenceFile block that Howdah writes ends soon after this size. */
export const MAX_WRITTEN_BLOCK_BYTES = 16 * MiB;
export const MAX_FIELD_NUMBER = 100_000;
export const MAX_SORT_BUFFER_BYTES = 1024 * MiB;
export const MAX_MERGE_FACTOR = 1000;
export const MAX_MAPS = 200_000;
/** How many folders one `**` of a glob may match. */
export const MAX_GLOB_FOLDERS = 200_000;
export const MAX_REDUCES = 10_000;
export const MAX_SLOTS = 4096;
export const MAX_CONCURRENCY = 10_000;
export const MAX_DEPENDENCIES = 1000;

/** The time between SIGTERM and SIGKILL for a command. A local job has less, because Ctrl-C must be quick. */
export const DEFAULT_GRACE_MS = { cluster: 10_000, local: 1000 };
export const MAX_GRACE_MS = 3_600_000;

export const DEFAULT_CACHE_BYTES = 10 * GiB;
/** The number of files and folders in one archive or shipped folder. */
export const MAX_UNPACKED_ITEMS = 500_000;
/** The most cache entries that one worker lists. */
export const MAX_LISTED_CACHE_ENTRIES = 10_000;

/** How much of its input a program may leave unread. Hadoop's buffers hide about the same amount. */
export const MAX_UNREAD_INPUT_BYTES = 256 * KiB;

/** The size of a submitted spec. No setting of the tracker can raise this limit. */
export const MAX_SPEC_BYTES = 16 * MiB;
/** One message between a JVM and Howdah, such as a job's properties or the list of its splits. */
export const MAX_BRIDGE_MESSAGE_BYTES = 256 * MiB;
/** The most items in one page of a list. */
export const MAX_PAGE_ITEMS = 1000;
/** The most bytes of a log in one answer. */
export const MAX_LOG_READ_BYTES = 4 * MiB;
/** The longest that a long poll is held. */
export const MAX_LONG_POLL_MS = 30_000;

/** How deeply lists, maps and objects may nest in a key, a value or a column. */
export const MAX_VALUE_DEPTH = 500;
/** The digits of one number, when it is written without an exponent. */
export const MAX_NUMBER_DIGITS = 10_000;
/** How long a task waits, after its last call, for work that the job did not await and that could still emit. */
export const MAX_UNAWAITED_WORK_MS = 15_000;
/** The columns of an output that declares no `columns`, including nested ones. */
export const MAX_INFERRED_COLUMNS = 10_000;
export const MAX_COLUMN_NAME_CHARACTERS = 1000;
/** A nested value with no declared type is written as JSON if it is deeper than this. */
export const MAX_INFERRED_DEPTH = 32;
/** A nested object with no declared type is written as JSON if it has more fields than this. */
export const MAX_INFERRED_STRUCT_FIELDS = 200;
/** The number of `name=value` folders that one task writes to. */
export const MAX_PARTITIONS_PER_TASK = 100_000;

export const MAX_PARQUET_FOOTER_BYTES = 128 * MiB;
/** The size of a page, whether stored or decompressed. DuckDB writes pages of up to 100 MiB. */
export const MAX_PARQUET_PAGE_BYTES = 256 * MiB;
/** The decoded size of one row's values in one column. */
export const MAX_PARQUET_ROW_BYTES = 256 * MiB;

/** How much of a local job's stdout the local history keeps, and separately how much of its stderr. */
export const MAX_LOCAL_LOG_BYTES = 16 * MiB;
/** The size of the logs of all of a user's local jobs, beyond which the oldest logs are removed. */
export const MAX_LOCAL_HISTORY_LOG_BYTES = GiB;
/**
 * The size of the file that lists one local job's attempts. The attempts of the largest array take about half of it.
 */
export const MAX_LOCAL_ATTEMPT_FILE_BYTES = 256 * MiB;
