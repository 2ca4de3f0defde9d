-- Adds what outbox.set_trace_context was given, unless the headers have a traceparent of their own.
CREATE OR REPLACE FUNCTION outbox.with_trace_context(headers jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN CASE WHEN current_setting('outbox.traceparent', true) <> ''
                 AND coalesce(jsonb_typeof(headers) = 'object' AND headers -> 'traceparent' IS NULL, true)
            THEN jsonb_strip_nulls(jsonb_build_object(
                     'traceparent', current_setting('outbox.traceparent'),
                     'tracestate', nullif(current_setting('outbox.tracestate', true), ''))) || coalesce(headers, '{}')
            ELSE headers END;
