"""The events that every contender is given."""
from dataclasses import dataclass

QUEUE = "drain"

# The JSON around the padding, with room for a ten-digit number.
SMALLEST_BYTES = 32


@dataclass(frozen=True)
class Workload:
    count: int
    bytes: int
    keys: int

    def __str__(self) -> str:
        return f"{self.count:,} events of {self.bytes:,} bytes on {self.keys:,} keys"

    def query(self) -> str:
        """SQL for the rows (key, payload), both text. Each payload is JSON of exactly `bytes` bytes."""
        return f"""
            SELECT mod(n, {self.keys})::text AS key,
                   rpad('{{"n": ' || n || ', "pad": "', {self.bytes} - 2, md5(n::text)) || '"}}' AS payload
            FROM generate_series(1, {self.count}) n"""
