-- outbox.check_event reads the two settings, so SET LOCAL does the same. This takes bound values, and checks them.
CREATE OR REPLACE FUNCTION outbox.set_trace_context(traceparent text, tracestate text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- W3C Trace Context: only a later version may have more fields, ff is no version, and zeros are no id.
    IF traceparent <> ''
       AND (traceparent COLLATE "C" !~ '^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-.*){0,1}$'
            OR traceparent COLLATE "C" ~ '^ff|^00.{54}|^..-0{32}|^.{35}-0{16}') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('outbox: %L is not a traceparent', left(traceparent, 80)),
            HINT = 'It has the form 00-<32 hexadecimal digits>-<16 more>-01, in lower case. Neither id is all zeros.';
    END IF;
    PERFORM set_config('outbox.traceparent', coalesce(traceparent, ''), true),
            set_config('outbox.tracestate', coalesce(tracestate, ''), true);
END
$$;

COMMENT ON FUNCTION outbox.set_trace_context IS
    'Gives these headers to each later event of the transaction that has no traceparent of its own. NULL ends that.';
