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

    def query(self) -> str:
        """SQL for the rows (n, key, payload). A payload is JSON of exactly `bytes` bytes, that does not compress."""
        return f"""
            SELECT n, mod(n, {self.keys})::text AS key,
                   '{{"n": ' || n || ', "pad": "' || left(noise, {self.bytes} - 18 - length(n::text)) || '"}}' payload
            FROM generate_series(1, {self.count}) n,
                 (SELECT string_agg(md5(i::text), '') FROM generate_series(0, {self.bytes} / 32) i) text (noise)"""

    def headers_sql(self) -> str:
        """An expression over `n`, for the same headers as tests/bench/ceiling.c sends."""
        pairs = ", ".join(f"'header-{i}', 'value-' || n" for i in range(self.headers))
        return f"jsonb_build_object({pairs})" if pairs else "NULL::jsonb"
