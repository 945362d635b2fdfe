"""The types that raw tables are made of."""

import pyarrow as pa

TEXT, COUNT, FLAG = pa.string(), pa.int64(), pa.bool_()
INSTANT = pa.timestamp("us", "UTC")


def raw_schema(**columns: pa.DataType) -> pa.Schema:
    # A record is one row of sacct or one epilog report. Its number is unique in its file.
    return pa.schema({"record_number": COUNT, "line_number": COUNT, **columns})
