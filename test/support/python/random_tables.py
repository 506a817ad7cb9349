"""Seeded random tables, each as Arrow holds it and as a job should see it. Nothing here uses Howdah's code."""

import datetime
import decimal
import json
import math
import random
import struct
import uuid

import pyarrow as pa

UNITS = {3: "ms", 6: "us", 9: "ns"}
NAMES = ["id", "Name", "a.b", "two words", "é", "__proto__", "constructor", "list", "array", "key", "7"]
TEXT_PIECES = ["a", "b", "zz", "\0", "\ufeff", "\ufffd", "é", "\ud7ff", "\U0001f418", "\U0010ffff", "x" * 70]
FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
MAX_DEPTH = 3
DAYS_IN_400_YEARS = 146_097
SECONDS_PER_DAY = 86_400


class Generator:
    """With `portable`, it keeps to the types and the ranges that DuckDB holds exactly."""

    def __init__(self, seed, portable):
        self.random = random.Random(seed)
        self.portable = portable

    def fields(self, most, depth):
        names = self.random.sample(NAMES, self.random.randint(1, most))
        return [{"name": name, "type": self.type(depth)} for name in names]

    def type(self, depth):
        kind = self.random.choice(["list", "map", "struct"]) if self.random.random() < 0.12 * depth else None
        optional = self.random.random() < 0.6
        if kind == "list":
            return {"kind": kind, "element": self.type(depth - 1), "optional": optional}
        if kind == "map":
            key = self.scalar(["string", "integer", "date", "decimal", "bytes", "boolean", "timestamp"])
            return {"kind": kind, "key": {**key, "optional": False}, "value": self.type(depth - 1), "optional": optional}
        if kind == "struct":
            return {"kind": kind, "fields": self.fields(3, depth - 1), "optional": optional}
        kinds = ["boolean", "string", "bytes", "uuid", "date", "time", "json text"]
        kinds += 2 * ["integer", "float", "decimal", "timestamp"]
        # Arrow's casts give nested nulls a wrong length.
        scalar = self.scalar(kinds + (["null"] if depth == MAX_DEPTH and not self.portable else []))
        return {**scalar, "optional": optional or scalar["kind"] == "null"}

    def scalar(self, kinds):
        choose = self.random.choice
        kind = choose(kinds)
        if kind == "json text":
            return {"kind": "string", "annotation": "JSON"}
        if kind == "integer":
            return {"kind": kind, "bits": choose([8, 16, 32, 64]), "signed": choose([True, False])}
        if kind == "float":
            return {"kind": kind, "bits": choose([32, 64] if self.portable else [16, 32, 64])}
        if kind == "decimal":
            precision = choose([1, 9, 10, 15, 18, 19, 28, 38] + ([] if self.portable else [39, 76]))
            return {"kind": kind, "precision": precision, "scale": choose([0, min(2, precision), precision])}
        if kind == "time":
            return {"kind": kind, "digits": 6 if self.portable else choose([3, 6, 9]), "zoned": False}
        if kind == "timestamp":
            zoned = choose([True, False])
            digits = choose([3, 6] if self.portable and zoned else [3, 6, 9])
            return {"kind": kind, "digits": digits, "zoned": zoned}
        if kind == "bytes" and choose([True, False]):
            return {"kind": kind, "length": choose([1, 5, 200])}
        return {"kind": kind}

    def column(self, type, count):
        """Values repeat in some columns and not in others, so that there are runs, and pages of both encodings."""
        style = self.random.choice(["distinct", "few", "runs"])
        if style == "distinct":
            return [self.value(type) for _ in range(count)]
        pool = [self.value(type) for _ in range(self.random.choice([1, 3, 20]))]
        values = []
        while len(values) < count:
            values += [self.random.choice(pool)] * (self.random.randint(1, 30) if style == "runs" else 1)
        return values[:count]

    def integer(self, least, most):
        edges = [least, most, 0, -1, 2**53, 2**53 - 1, -(2**53), 2**31, 2**63]
        any_size = self.random.choice([1, -1]) * self.random.getrandbits(self.random.randint(1, most.bit_length()))
        return min(max(self.random.choice(edges) if self.random.random() < 0.2 else any_size, least), most)

    def value(self, type):
        """Dates, times and decimals are the integers that Parquet stores."""
        kind = type["kind"]
        choose = self.random.choice
        if kind == "null" or (type["optional"] and self.random.random() < 0.2):
            return None
        if kind == "list":
            return [self.value(type["element"]) for _ in range(choose([0, 1, 2, 5]))]
        if kind == "map":
            return list({self.value(type["key"]): self.value(type["value"]) for _ in range(choose([0, 1, 3]))}.items())
        if kind == "struct":
            return {field["name"]: self.value(field["type"]) for field in type["fields"]}
        if kind == "boolean":
            return choose([True, False])
        if kind == "string":
            text = "".join(self.random.choices(TEXT_PIECES, k=choose([0, 1, 3, 12, 50])))
            return f'{{ "a" : {json.dumps(text)}, "n": 1.50 }}' if "annotation" in type else text
        if kind == "bytes":
            return bytes(self.random.choices([0, 1, 127, 128, 255, 255], k=type.get("length", choose([0, 2, 150]))))
        if kind == "uuid":
            return self.random.randbytes(16)
        if kind == "float":
            if self.random.random() < 0.2:
                return choose([0.0, -0.0, math.inf, -math.inf, math.nan])
            return struct.unpack(FLOAT_FORMATS[type["bits"]], self.random.randbytes(type["bits"] // 8))[0]
        return self.integer(*self.range(type))

    def range(self, type):
        kind = type["kind"]
        if kind == "integer":
            least = -(2 ** (type["bits"] - 1)) if type["signed"] else 0
            return least, least + 2 ** type["bits"] - 1
        if kind == "decimal":
            return 1 - 10 ** type["precision"], 10 ** type["precision"] - 1
        if kind == "time":
            return 0, SECONDS_PER_DAY * 10 ** type["digits"] - 1
        bits = 31 if kind == "date" else 63
        return (-(2 ** (bits - 11)), 2 ** (bits - 11)) if self.portable else (-(2**bits), 2**bits - 1)


def arrow_field(name, type, extensions=True):
    return pa.field(name, arrow_type(type, extensions), nullable=type["optional"])


def arrow_type(type, extensions):
    kind = type["kind"]
    if kind == "list":
        return pa.list_(arrow_field("element", type["element"], extensions))
    if kind == "map":
        return pa.map_(arrow_field("key", type["key"], extensions), arrow_field("value", type["value"], extensions))
    if kind == "struct":
        return pa.struct([arrow_field(field["name"], field["type"], extensions) for field in type["fields"]])
    if kind == "integer":
        return pa.type_for_alias(f"{'' if type['signed'] else 'u'}int{type['bits']}")
    if kind == "float":
        return pa.type_for_alias(f"float{type['bits']}")
    if kind == "decimal":
        return (pa.decimal128 if type["precision"] <= 38 else pa.decimal256)(type["precision"], type["scale"])
    if kind == "time":
        return (pa.time32 if type["digits"] == 3 else pa.time64)(UNITS[type["digits"]])
    if kind == "timestamp":
        return pa.timestamp(UNITS[type["digits"]], "UTC" if type["zoned"] else None)
    if kind == "bytes":
        return pa.binary(type.get("length", -1))
    if kind == "uuid":
        return pa.uuid() if extensions else pa.binary(16)
    if kind == "string":
        return pa.json_() if extensions and "annotation" in type else pa.string()
    return {"boolean": pa.bool_(), "date": pa.date32(), "null": pa.null()}[kind]


def map_scalars(type, value, convert):
    kind = type["kind"]
    if value is None:
        return None
    if kind == "list":
        return [map_scalars(type["element"], element, convert) for element in value]
    if kind == "map":
        return [(map_scalars(type["key"], k, convert), map_scalars(type["value"], v, convert)) for k, v in value]
    if kind == "struct":
        return {field["name"]: map_scalars(field["type"], value[field["name"]], convert) for field in type["fields"]}
    return convert(type, value)


def arrow_scalar(type, value):
    return decimal.Decimal(f"{value}e-{type['scale']}") if type["kind"] == "decimal" else value


def date_text(days):
    cycles, rest = divmod(days, DAYS_IN_400_YEARS)
    date = datetime.date(1970, 1, 1) + datetime.timedelta(rest)
    year = date.year + 400 * cycles
    return (f"{year:04}" if 0 <= year <= 9999 else f"{year:+07}") + date.strftime("-%m-%d")


def time_text(ticks, digits, least_digits=0):
    seconds, fraction = divmod(ticks, 10**digits)
    shown = f"{fraction:0{digits}}"
    while len(shown) > least_digits and shown.endswith("000"):
        shown = shown[:-3]
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + (f".{shown}" if shown else "")


def job_scalar(type, value):
    """As JSON can carry it: numbers and bytes are text."""
    kind = type["kind"]
    has_infinities = kind == "date" or (kind == "timestamp" and type["digits"] < 9)
    if has_infinities and abs(value) == (2**31 if kind == "date" else 2**63) - 1:
        return "infinity" if value > 0 else "-infinity"
    if kind == "date":
        return date_text(value)
    if kind == "time":
        return time_text(value, type["digits"])
    if kind == "timestamp":
        days, ticks = divmod(value, SECONDS_PER_DAY * 10 ** type["digits"])
        time = f"{time_text(ticks, type['digits'], 3)}Z" if type["zoned"] else time_text(ticks, type["digits"])
        return f"{date_text(days)}T{time}"
    if kind in ("integer", "decimal", "float"):
        return json.dumps(value)
    if kind == "uuid":
        return str(uuid.UUID(bytes=value))
    return value.hex() if kind == "bytes" else value


class RandomTable:
    def __init__(self, seed, portable):
        generator = Generator(seed, portable)
        self.random = generator.random
        self.fields = generator.fields(8, MAX_DEPTH)
        count = self.random.choice([0, 1, 9, 130, 130, 130, 1100])
        self.columns = [generator.column(field["type"], count) for field in self.fields]

    def to_arrow(self):
        schema = pa.schema([arrow_field(field["name"], field["type"]) for field in self.fields])
        arrays = []
        for field, values in zip(self.fields, self.columns):
            # Arrow makes no extension type inside another type from Python's values.
            storage = arrow_type(field["type"], extensions=False)
            array = pa.array([map_scalars(field["type"], value, arrow_scalar) for value in values], storage)
            arrays.append(array.cast(schema.field(field["name"]).type))
        return pa.Table.from_arrays(arrays, schema=schema)

    def to_json(self):
        pairs = zip(self.fields, self.columns)
        columns = [[map_scalars(field["type"], value, job_scalar) for value in values] for field, values in pairs]
        return {"fields": self.fields, "columns": columns}
