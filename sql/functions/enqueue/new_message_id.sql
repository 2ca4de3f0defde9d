-- A version 7 UUID: milliseconds, 12 bits of their fraction, then random bits.
CREATE OR REPLACE FUNCTION outbox.new_message_id(at timestamptz) RETURNS text
LANGUAGE sql
RETURN encode(overlay(uuid_send(gen_random_uuid()) PLACING int8send(
           (date_part('epoch', at) * 4096000)::bigint / 4096 * 65536 + x'7000'::bigint
           + (date_part('epoch', at) * 4096000)::bigint % 4096) FROM 1), 'hex')::uuid::text;
