"""The events that every contender is given."""
from dataclasses import dataclass

QUEUE = "drain"

# The JSON around the padding, with room for a ten-digit number.
SMALLEST_BYTES = 32


@dataclass(frozen=True)
class Workload:
    count: int
    bytes: int = 256
    keys: int = 10_000
    headers: int = 0
    queue_type: str = "quorum"
    tls: bool = False

    def __str__(self) -> str:
        return f"{self.count:,} events of {self.bytes:,} bytes on {self.keys:,} keys"

    def sample_query(self) -> str:
        """SQL for one payload."""
        return f"SELECT payload FROM ({Workload(1, self.bytes).query()}) sample"

    def query(self) -> str:
        """SQL for the rows (n, key, payload). A payload is JSON of exactly `bytes` bytes, that does not compress.

        The padding is base64, since lz4 finds repeats in hexadecimal. It is the same in each row, which is no help to
        PostgreSQL: it compresses each value alone.
        """
        return f"""
            SELECT n, mod(n, {self.keys})::text AS key,
                   '{{"n": ' || n || ', "pad": "' || left(noise, {self.bytes} - 18 - length(n::text)) || '"}}' payload
            FROM generate_series(1, {self.count}) n,
                 (SELECT string_agg(left(encode(sha256(int4send(i)), 'base64'), 42), '')
                  FROM generate_series(0, {self.bytes} / 42) i) text (noise)"""

    def headers_sql(self) -> str:
        """An expression over `n`, for the same headers as tests/bench/ceiling.c sends."""
        pairs = ", ".join(f"'header-{i}', 'value-' || n" for i in range(self.headers))
        return f"jsonb_build_object({pairs})" if pairs else "NULL::jsonb"
