"""What pyarrow and DuckDB make of Parquet files. Each `…_faults` function returns a list of what is wrong."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

ENCODINGS = {
    "BOOLEAN": ["RLE"],
    "INT32": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "FLOAT": ["BYTE_STREAM_SPLIT"],
    "DOUBLE": ["BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}
MAX_BOUND_BYTES = 128


def metadata_of(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return pq.read_metadata(file)


def write_with_random_options(table, path, random):
    flip = lambda: random.random() < 0.5
    options = {
        "compression": random.choice(["none", "snappy", "gzip", "brotli", "lz4", "zstd"]),
        "data_page_version": random.choice(["1.0", "2.0"]),
        "data_page_size": random.choice([1, 300, 2**20]),
        "write_batch_size": random.choice([7, 1024]),
        "row_group_size": random.choice([50, 700, 2**20]),
        "dictionary_pagesize_limit": random.choice([60, 2**20]),
        "use_dictionary": flip(),
        "write_page_checksum": flip(),
        "write_page_index": flip(),
        "store_decimal_as_integer": flip(),
        "use_compliant_nested_type": flip(),
    }
    if not options["use_dictionary"]:
        leaves = metadata_of(table, **options).schema
        options["column_encoding"] = {
            leaf.path: random.choice(["PLAIN", *ENCODINGS[leaf.physical_type]]) for leaf in leaves
        }
    pq.write_table(table, path, **options)


def exact(scalar):
    """Python's own values lose nanoseconds and far years, and have NaN unequal to itself and -0 equal to 0."""
    type = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(type):
        return [exact(scalar[index]) for index in range(type.num_fields)]
    if pa.types.is_nested(type):
        return [exact(element) for element in scalar.values]
    if pa.types.is_temporal(type) and not pa.types.is_interval(type):
        return scalar.value
    return repr(scalar.as_py())


def values_of(table):
    return [[exact(scalar) for scalar in column] for column in table.columns]


def arrow_view(path):
    table = pq.read_table(path, page_checksum_verification=True)
    return list(table.schema), values_of(table)


def duckdb_view(db, path):
    relation = db.read_parquet(path)
    return list(zip(relation.columns, map(str, relation.types))), values_of(relation.to_arrow_table())


def view_faults(label, got, wanted):
    if got[0] != wanted[0]:
        return [f"{label}: the columns are {got[0]}, and not {wanted[0]}"]
    return [f"{label}: the values of {name} differ" for name, a, b in zip(got[0], got[1], wanted[1]) if a != b]


def statistics_faults(path, table):
    """Holds each row group's statistics against those that pyarrow writes for the same rows."""
    faults = []
    metadata = pq.read_metadata(path)
    start = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        rows = table.slice(start, group.num_rows)
        start += group.num_rows
        reference = metadata_of(rows, store_decimal_as_integer=True, use_dictionary=False).row_group(0)
        for index in range(group.num_columns):
            got = group.column(index).statistics
            wanted = reference.column(index).statistics
            if wanted is not None and not statistics_agree(got, wanted):
                faults.append(f"{path}: {group.column(index).path_in_schema} has {raw(got)}, and not {raw(wanted)}")
    return faults


def raw(statistics):
    bounds = (statistics.min_raw, statistics.max_raw) if statistics.has_min_max else ()
    return (statistics.null_count, *map(repr, bounds))


def statistics_agree(got, wanted):
    if raw(got) == raw(wanted):
        return True
    if got.null_count != wanted.null_count or not wanted.has_min_max:
        return False
    is_float = wanted.physical_type in ("FLOAT", "DOUBLE") or wanted.logical_type.type == "FLOAT16"
    is_long = "BYTE_ARRAY" in wanted.physical_type and max(len(wanted.min_raw), len(wanted.max_raw)) > MAX_BOUND_BYTES
    # A chunk with a NaN has no bounds, nor has one whose long values cannot be truncated.
    if not got.has_min_max:
        return is_float or is_long
    # Reading `min` and `max` fails if a bound of text is not UTF-8.
    return is_long and got.min <= wanted.min and got.max >= wanted.max and len(got.min_raw) <= MAX_BOUND_BYTES


def filter_faults(db, path, random):
    """DuckDB skips row groups by their statistics. Its counts must be those of a table that it has in memory."""
    faults = []
    db.execute(f"create or replace table whole as from '{path}'")
    whole = db.table("whole")
    for name, type in zip(whole.columns, whole.types):
        if type.id in ("list", "map", "struct"):
            continue
        column = f'"{name}"'
        query = f"select distinct {column}::varchar, {column} from whole where {column} is not null order by 2"
        values = [text for (text,) in db.sql(f"select #1 from ({query})").fetchall()]
        conditions = [("is null", []), ("is not null", [])]
        for value in values[:1] + values[-2:] + random.sample(values, min(len(values), 1)):
            conditions += [(f"{operator} ?::varchar::{type}", [value]) for operator in ("=", "<=", ">=")]
        for condition, parameters in conditions:
            count = lambda source: db.execute(f"select count(*) from {source} where {column} {condition}", parameters)
            if count(f"'{path}'").fetchall() != count("whole").fetchall():
                faults.append(f"{path}: {name} {condition} {parameters} gives a wrong count")
    return faults
