CREATE TABLE public.catalog_audit (
    revision bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    user_name text NOT NULL,
    action text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    fields json NOT NULL,
    request_id text
);
CREATE TABLE public.catalog_document (
    kind text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL,
    version bigint NOT NULL,
    body json NOT NULL,
    secrets json NOT NULL
);
CREATE TABLE public.catalog_link (
    kind text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    target_kind text NOT NULL,
    target_name text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.catalog_migration (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.catalog_revision (
    id integer NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.catalog_token (
    id text NOT NULL COLLATE pg_catalog."C",
    user_name text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL,
    description text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone
);
CREATE TABLE public.ingest_writer_batch_contents (
    pipeline_id text NOT NULL,
    number bigint NOT NULL,
    body bytea NOT NULL,
    messages bytea NOT NULL
);
ALTER TABLE ONLY public.ingest_writer_batch_contents ALTER COLUMN body SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.ingest_writer_batch_contents ALTER COLUMN messages SET STORAGE EXTERNAL;
CREATE TABLE public.ingest_writer_batches (
    pipeline_id text NOT NULL,
    number bigint NOT NULL,
    lane text NOT NULL,
    place bigint NOT NULL,
    first_row integer NOT NULL,
    row_count integer NOT NULL,
    key text NOT NULL,
    table_name text NOT NULL,
    replaces_table boolean NOT NULL,
    sent_at timestamp with time zone,
    sent_with text,
    keys_before bigint
);
CREATE TABLE public.ingest_writer_dead_letters (
    pipeline_id text NOT NULL,
    number bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    row_count integer NOT NULL,
    byte_count bigint NOT NULL,
    cause json NOT NULL,
    messages bytea NOT NULL
);
CREATE TABLE public.ingest_writer_lanes (
    pipeline_id text NOT NULL,
    lane text NOT NULL,
    epoch bigint DEFAULT '0'::bigint NOT NULL,
    "position" json
);
CREATE TABLE public.ingest_writer_leases (
    name text NOT NULL,
    owner_url text NOT NULL,
    epoch bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.ingest_writer_migration (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.ingest_writer_pipelines (
    id text NOT NULL,
    last_number bigint DEFAULT '0'::bigint NOT NULL,
    rows_written bigint DEFAULT '0'::bigint NOT NULL,
    batches_written bigint DEFAULT '0'::bigint NOT NULL,
    rows_skipped bigint DEFAULT '0'::bigint NOT NULL,
    rows_dead_lettered bigint DEFAULT '0'::bigint NOT NULL,
    waiting_rows bigint DEFAULT '0'::bigint NOT NULL,
    waiting_bytes bigint DEFAULT '0'::bigint NOT NULL,
    dead_rows bigint DEFAULT '0'::bigint NOT NULL,
    dead_bytes bigint DEFAULT '0'::bigint NOT NULL,
    credential text,
    last_refusal json,
    last_run json
);
CREATE TABLE public.ingest_writer_receipts (
    pipeline_id text NOT NULL,
    key_digest text NOT NULL,
    messages_digest text NOT NULL,
    received_at timestamp with time zone NOT NULL
);
CREATE TABLE public.ingest_writer_replicas (
    url text NOT NULL,
    reported_at timestamp with time zone NOT NULL,
    conditions json NOT NULL
);
CREATE TABLE public.ingest_writer_waiting_messages (
    pipeline_id text NOT NULL,
    number bigint NOT NULL,
    received_at timestamp with time zone NOT NULL,
    row_count integer NOT NULL,
    byte_count bigint NOT NULL,
    messages bytea NOT NULL
);
CREATE TABLE public.query_runner_leases (
    name text NOT NULL,
    owner_url text NOT NULL,
    epoch bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.query_runner_migration (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.query_runner_runs (
    id text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    status text NOT NULL,
    author text NOT NULL,
    source text,
    check_name text,
    connection_ids text NOT NULL,
    identity text NOT NULL,
    replica_url text NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.query_runner_schedules (
    check_id text NOT NULL,
    timing text NOT NULL,
    due_at timestamp with time zone NOT NULL,
    last_run_id text,
    verdict text,
    webhook_error text
);
CREATE TABLE public.query_runner_webhook_calls (
    run_id text NOT NULL,
    check_id text NOT NULL,
    body text NOT NULL,
    attempts integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    attempt_at timestamp with time zone NOT NULL
);
CREATE TABLE public.stream_window_leases (
    name text NOT NULL,
    owner_url text NOT NULL,
    epoch bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.stream_window_migration (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.stream_window_rollup_parts (
    stream_id text NOT NULL,
    rollup text NOT NULL,
    minute bigint NOT NULL,
    id text NOT NULL,
    "grouping" text NOT NULL,
    watched_seconds integer NOT NULL,
    events bigint NOT NULL,
    skipped bigint NOT NULL,
    mistyped boolean NOT NULL,
    one_in bigint NOT NULL,
    is_skewed boolean NOT NULL,
    accuracy json NOT NULL,
    has_tail boolean NOT NULL,
    sketch_bytes bigint NOT NULL,
    states bytea,
    sketches bytea
);
CREATE TABLE public.stream_window_streams (
    id text NOT NULL,
    origin text NOT NULL,
    looked_at timestamp with time zone,
    inferred_columns json
);
INSERT INTO public.catalog_audit VALUES (1, '2026-12-29 15:26:32.946895+00', 'admin', 'create', 'groups', 'kept-analysts', '[]', '58892f7c9a8ac1be');
INSERT INTO public.catalog_audit VALUES (2, '2026-12-29 15:26:33.034822+00', 'admin', 'create', 'users', 't643ded6ab7', '[]', 'd9cd54a7d37d9552');
INSERT INTO public.catalog_audit VALUES (3, '2026-12-29 15:26:33.110104+00', 'admin', 'create', 'tokens', 't643ded6ab7/611df0987d0f', '[]', '65c66e141f3eed30');
INSERT INTO public.catalog_audit VALUES (4, '2026-12-29 15:26:33.16676+00', 'admin', 'create', 'groups', 'kept-viewers', '[]', '55a43d895a730b89');
INSERT INTO public.catalog_audit VALUES (5, '2026-12-29 15:26:33.250072+00', 'admin', 'create', 'users', 't43a1d78f8b', '[]', '7ce86d59b5b5c3a9');
INSERT INTO public.catalog_audit VALUES (6, '2026-12-29 15:26:33.306007+00', 'admin', 'create', 'tokens', 't43a1d78f8b/8b6ad336b98c', '[]', 'ff01b122c2585c5a');
INSERT INTO public.catalog_audit VALUES (7, '2026-12-29 15:26:33.979117+00', 'admin', 'create', 'groups', 'kept', '[]', 'fdb0772df7cc9528');
INSERT INTO public.catalog_audit VALUES (8, '2026-12-29 15:26:34.022828+00', 'admin', 'create', 'users', 'kept', '[]', '57db3abcbaa85030');
INSERT INTO public.catalog_audit VALUES (9, '2026-12-29 15:26:34.110803+00', 'admin', 'create', 'connections', 'kept', '[]', 'e2090eb63a5b2e5c');
INSERT INTO public.catalog_audit VALUES (10, '2026-12-29 15:26:34.15093+00', 'admin', 'create', 'connections', 'kept-bus', '[]', '84c5af369c067ccf');
INSERT INTO public.catalog_audit VALUES (11, '2026-12-29 15:26:34.195451+00', 'admin', 'create', 'connections', 'kept-live', '[]', '992c0e881b4a1dcf');
INSERT INTO public.catalog_audit VALUES (12, '2026-12-29 15:26:34.227494+00', 'admin', 'create', 'locations', 'kept', '[]', '3497b0c9be8eda94');
INSERT INTO public.catalog_audit VALUES (13, '2026-12-29 15:26:34.276672+00', 'admin', 'create', 'library/collections', 'kept', '[]', 'bbc4c6b398919263');
INSERT INTO public.catalog_audit VALUES (14, '2026-12-29 15:26:34.324193+00', 'admin', 'create', 'library/variables', 'kept', '[]', '3a70b25415c815e7');
INSERT INTO public.catalog_audit VALUES (15, '2026-12-29 15:26:34.382323+00', 'admin', 'create', 'library/sources', 'kept', '[]', '9ca53b955199d389');
INSERT INTO public.catalog_audit VALUES (16, '2026-12-29 15:26:34.443754+00', 'admin', 'create', 'checks', 'kept', '[]', 'c8998b55d09af398');
INSERT INTO public.catalog_audit VALUES (17, '2026-12-29 15:26:34.494787+00', 'admin', 'create', 'streams', 'kept', '[]', 'fd9c37f317a8343a');
INSERT INTO public.catalog_audit VALUES (18, '2026-12-29 15:26:34.527058+00', 'admin', 'create', 'pipelines', 'kept', '[]', '8774e366ab8bcbf8');
INSERT INTO public.catalog_audit VALUES (19, '2026-12-29 15:26:39.250659+00', 'admin', 'update', 'pipelines', 'kept', '["paused"]', 'c386b74036bd2cbd');
INSERT INTO public.catalog_audit VALUES (20, '2026-12-29 15:26:39.781917+00', 'admin', 'create', 'pipelines', 'kept-orders', '[]', '8de99c69d2ef8b8c');
INSERT INTO public.catalog_audit VALUES (21, '2026-12-29 15:26:41.579039+00', 'admin', 'create', 'connections', 'kept-polled', '[]', 'cf5810506ee40376');
INSERT INTO public.catalog_audit VALUES (22, '2026-12-29 15:26:41.676684+00', 'admin', 'create', 'pipelines', 'kept-polled', '[]', '3beb47a3eb09f99f');
INSERT INTO public.catalog_audit VALUES (23, '2026-12-29 15:26:45.246547+00', 'admin', 'update', 'pipelines', 'kept-polled', '["paused"]', 'e0ccffa894c4b1d7');
INSERT INTO public.catalog_audit VALUES (24, '2026-12-29 15:26:45.640744+00', 'admin', 'create', 'pipelines', 'kept-unanswered', '[]', '3308d5023d333b9c');
INSERT INTO public.catalog_audit VALUES (25, '2026-12-29 15:26:46.433374+00', 'admin', 'update', 'pipelines', 'kept-unanswered', '["paused"]', '78e872c5af3b9509');
INSERT INTO public.catalog_audit VALUES (26, '2026-12-29 15:26:46.740558+00', 'admin', 'create', 'connections', 'kept-api', '[]', '539240d6d4f72527');
INSERT INTO public.catalog_audit VALUES (27, '2026-12-29 15:26:46.83477+00', 'admin', 'update', 'checks', 'kept', '["schedule"]', 'b6f1b2e75e37011a');
INSERT INTO public.catalog_document VALUES ('users', 'admin', 'admin', 1, '{"name": "admin", "description": "", "groups": [], "admin": true}', '{}');
INSERT INTO public.catalog_document VALUES ('groups', 'kept-analysts', '259337a5d80d71bf', 1, '{"name": "kept-analysts", "description": ""}', '{}');
INSERT INTO public.catalog_document VALUES ('users', 't643ded6ab7', '46442b114d9688d2', 1, '{"name": "t643ded6ab7", "description": "", "groups": ["kept-analysts"], "admin": false}', '{}');
INSERT INTO public.catalog_document VALUES ('groups', 'kept-viewers', '6f84440d1cfe7328', 1, '{"name": "kept-viewers", "description": ""}', '{}');
INSERT INTO public.catalog_document VALUES ('users', 't43a1d78f8b', 'ceaf5c7304ab9a58', 1, '{"name": "t43a1d78f8b", "description": "", "groups": ["kept-viewers"], "admin": false}', '{}');
INSERT INTO public.catalog_document VALUES ('groups', 'kept', 'd88089fdd9310cdf', 1, '{"name": "kept", "description": "Has no access"}', '{}');
INSERT INTO public.catalog_document VALUES ('users', 'kept', 'ef536cc1b00cbb6c', 1, '{"name": "kept", "description": "", "groups": ["kept"], "admin": false}', '{}');
INSERT INTO public.catalog_document VALUES ('connections', 'kept', '0513d7ca66b7da26', 1, '{"name": "kept", "description": "", "type": "csv", "groups": {"kept-analysts": "query", "kept-viewers": "view"}, "secrets_set": [], "path": "kept/sales.csv", "column_types": {}, "null_values": [], "decimal_mark": null, "date_order": null, "header_row": null, "footer_rows": null, "delimiter": null, "quote": null, "encoding": null}', '{}');
INSERT INTO public.catalog_document VALUES ('connections', 'kept-bus', 'd1c878fbdda9b201', 1, '{"name": "kept-bus", "description": "", "type": "kafka", "groups": {"kept-analysts": "query", "kept-viewers": "view"}, "secrets_set": [], "bootstrap_servers": "127.0.0.1:22177", "tls": false, "ca_certificate": null, "client_certificate": null, "sasl_mechanism": null, "user": null, "connect_timeout_seconds": 10.0}', '{}');
INSERT INTO public.catalog_document VALUES ('connections', 'kept-live', '43e37d4cf603561b', 1, '{"name": "kept-live", "description": "", "type": "tidepool", "groups": {"kept-analysts": "query", "kept-viewers": "view"}, "secrets_set": ["token"], "url": "http://127.0.0.1:28418", "allow_http": true}', '{"token": "gAAAAABrM9Eq3mMehA09vid9p7MAHb9MK_Pd29uOzsC3ntRr12s7gfGpPKnti9izoSAVXyvoKtnJXOXb1L2Ap82hh8rBiNsWJiuYndgqyL0hisSNqCmaicjtpuCHGQd8xP4HzNpL_LBu"}');
INSERT INTO public.catalog_document VALUES ('locations', 'kept', '2e00d2b6536aab86', 1, '{"name": "kept", "description": "", "properties": {"db_host": "127.0.0.1", "store_id": "00501"}}', '{}');
INSERT INTO public.catalog_document VALUES ('library/collections', 'kept', '9319ae894cc4711b', 1, '{"name": "kept", "description": "", "hosts": ["127.0.0.1"]}', '{}');
INSERT INTO public.catalog_document VALUES ('library/variables', 'kept', '8813498ffeddd7a0', 1, '{"name": "kept", "description": "", "type": "decimal", "value": "0.250"}', '{}');
INSERT INTO public.catalog_document VALUES ('library/sources', 'kept', '7b428a43fc8b12b7', 1, '{"name": "kept", "description": "", "connection": "kept", "query": "select sku, qty from data", "parameters": {}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}', '{}');
INSERT INTO public.catalog_document VALUES ('streams', 'kept', '3271d60435db773d', 1, '{"name": "kept", "description": "", "connection": "kept-bus", "topic": "kept", "row_budget": 5000000, "max_events_per_second": 20000, "sample_by": "key", "pinned": false, "columns": null, "rollups": {"by_country": {"group_by": ["country"], "measures": {"users": {"op": "distinct", "column": "user", "exact": false}}}}}', '{}');
INSERT INTO public.catalog_document VALUES ('pipelines', 'kept', 'b6e4fa432e1c3c89', 2, '{"name": "kept", "description": "", "input": {"type": "http"}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": true}', '{}');
INSERT INTO public.catalog_document VALUES ('pipelines', 'kept-orders', 'f4d56fafc1dcfeb1', 1, '{"name": "kept-orders", "description": "", "input": {"type": "kafka", "connection": "kept-bus", "topic": "kept-orders", "start": "earliest", "skip_tombstones": false}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": false}', '{}');
INSERT INTO public.catalog_document VALUES ('connections', 'kept-polled', '3f64a668a730f064', 1, '{"name": "kept-polled", "description": "", "type": "csv", "groups": {}, "secrets_set": [], "path": "kept/polled.csv", "column_types": {}, "null_values": [], "decimal_mark": null, "date_order": null, "header_row": null, "footer_rows": null, "delimiter": null, "quote": null, "encoding": null}', '{}');
INSERT INTO public.catalog_document VALUES ('pipelines', 'kept-unanswered', 'd44953562b559d12', 2, '{"name": "kept-unanswered", "description": "", "input": {"type": "http"}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": true}', '{}');
INSERT INTO public.catalog_document VALUES ('connections', 'kept-api', '4cc7848b393a83d7', 1, '{"name": "kept-api", "description": "", "type": "rest", "groups": {}, "secrets_set": [], "connect_timeout_seconds": 10.0, "url": "http://127.0.0.1:28418", "token_header": null, "user": null, "headers": {"X-Key": "header-of-the-stored-folders"}, "allow_http": true, "ca_certificate": null, "post_paths": [], "probe_path": null}', '{}');
INSERT INTO public.catalog_document VALUES ('pipelines', 'kept-polled', 'f4f80df728f9f4e4', 2, '{"name": "kept-polled", "description": "", "input": {"type": "source", "source": {"name": null, "description": "", "connection": "kept-polled", "query": "select n from data where n >= {{ after }} order by n", "parameters": {"after": {"type": "integer", "list": false, "allowed": null, "description": "", "default": 0}}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}, "values": {}, "time_zone": "UTC", "every_seconds": 0.2, "mode": "incremental", "cursor": {"column": "n", "parameter": "after"}}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": true}', '{}');
INSERT INTO public.catalog_document VALUES ('checks', 'kept', 'e1f24e8ea0966968', 2, '{"name": "kept", "description": "", "sources": {"tills": {"name": null, "description": "", "connection": "kept", "query": "select sku, qty from data", "parameters": {}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}, "ledger": {"name": null, "description": "", "connection": "kept", "query": "select sku, qty from data", "parameters": {}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}}, "compare": {"keys": ["sku"], "values": [{"column": "qty", "aggregate": null, "tolerance": null, "relative_tolerance": null}]}, "schedule": {"cron": "0 6 29 2 *", "time_zone": "Europe/Oslo", "values": {}, "webhook": "http://127.0.0.1:28418/webhook-of-the-stored-folders"}}', '{}');
INSERT INTO public.catalog_link VALUES ('users', 't643ded6ab7', 'groups', 'kept-analysts');
INSERT INTO public.catalog_link VALUES ('users', 't43a1d78f8b', 'groups', 'kept-viewers');
INSERT INTO public.catalog_link VALUES ('users', 'kept', 'groups', 'kept');
INSERT INTO public.catalog_link VALUES ('connections', 'kept', 'groups', 'kept-analysts');
INSERT INTO public.catalog_link VALUES ('connections', 'kept', 'groups', 'kept-viewers');
INSERT INTO public.catalog_link VALUES ('connections', 'kept-bus', 'groups', 'kept-analysts');
INSERT INTO public.catalog_link VALUES ('connections', 'kept-bus', 'groups', 'kept-viewers');
INSERT INTO public.catalog_link VALUES ('connections', 'kept-live', 'groups', 'kept-analysts');
INSERT INTO public.catalog_link VALUES ('connections', 'kept-live', 'groups', 'kept-viewers');
INSERT INTO public.catalog_link VALUES ('library/sources', 'kept', 'connections', 'kept');
INSERT INTO public.catalog_link VALUES ('streams', 'kept', 'connections', 'kept-bus');
INSERT INTO public.catalog_link VALUES ('pipelines', 'kept', 'connections', 'kept-live');
INSERT INTO public.catalog_link VALUES ('pipelines', 'kept-orders', 'connections', 'kept-bus');
INSERT INTO public.catalog_link VALUES ('pipelines', 'kept-orders', 'connections', 'kept-live');
INSERT INTO public.catalog_link VALUES ('pipelines', 'kept-polled', 'connections', 'kept-polled');
INSERT INTO public.catalog_link VALUES ('pipelines', 'kept-polled', 'connections', 'kept-live');
INSERT INTO public.catalog_link VALUES ('pipelines', 'kept-unanswered', 'connections', 'kept-live');
INSERT INTO public.catalog_link VALUES ('checks', 'kept', 'connections', 'kept');
INSERT INTO public.catalog_migration VALUES ('0001');
INSERT INTO public.catalog_revision VALUES (1, 27);
INSERT INTO public.catalog_token VALUES ('611df0987d0f', 't643ded6ab7', '00441b6f913f2703d0bacd9fc35b6a0074eab37195e1678072294ebf8785e71f', '', '2026-12-29 15:26:33.098081+00', NULL);
INSERT INTO public.catalog_token VALUES ('8b6ad336b98c', 't43a1d78f8b', '87727359a1e451e8dbac2930c15f752178965c65357bd3df2d0a4a3a41787ba8', '', '2026-12-29 15:26:33.303058+00', NULL);
INSERT INTO public.ingest_writer_batch_contents VALUES ('d44953562b559d12', 3, '\x7b226e223a33307d0a', '\x91c4087b226e223a33307d');
INSERT INTO public.ingest_writer_batches VALUES ('d44953562b559d12', 3, 'posted', 3, 0, 1, 'kept-unanswered:716ada4852b0866c:3', 'kept', false, '2026-12-29 15:26:46.201034+00', 'd728f8d5b70b38cff23d8455e5ba14f73665f32517935a49def128769ab2a49c', 3);
INSERT INTO public.ingest_writer_dead_letters VALUES ('b6e4fa432e1c3c89', 3, '2026-12-29 15:26:35.192812+00', 1, 14, '{"code": "not_mapped", "detail": "Set aside: column n: expected a whole number of 64 bits, got \"one\".", "problems": [{"message": "expected a whole number of 64 bits, got \"one\"", "row": 0, "column": "n"}]}', '\x91c40b7b226e223a226f6e65227d');
INSERT INTO public.ingest_writer_lanes VALUES ('b6e4fa432e1c3c89', 'posted', 1, NULL);
INSERT INTO public.ingest_writer_lanes VALUES ('f4d56fafc1dcfeb1', 'posted', 1, NULL);
INSERT INTO public.ingest_writer_lanes VALUES ('f4d56fafc1dcfeb1', 'topic/kept-orders/0', 2, '{"offset": 2, "topic_id": "9796f8da0eb147b58d7b8e408ad7da0c"}');
INSERT INTO public.ingest_writer_lanes VALUES ('f4f80df728f9f4e4', 'posted', 1, NULL);
INSERT INTO public.ingest_writer_lanes VALUES ('f4f80df728f9f4e4', 'source', 2, '{"input_digest": "84b4ef21c3942b9e", "ran_at": "2026-12-29T15:26:45.015195Z", "cursors": {"n": {"kept-polled": {"value": 21, "ties": ["34adf58332a5cad0", "34adf58332a5cad0"]}}}}');
INSERT INTO public.ingest_writer_lanes VALUES ('d44953562b559d12', 'posted', 2, NULL);
INSERT INTO public.ingest_writer_leases VALUES ('b6e4fa432e1c3c89', 'http://127.0.0.1:39179', 1, '2026-12-29 15:26:39.340696+00');
INSERT INTO public.ingest_writer_leases VALUES ('f4f80df728f9f4e4', 'http://127.0.0.1:39179', 1, '2026-12-29 15:26:45.503166+00');
INSERT INTO public.ingest_writer_leases VALUES ('d44953562b559d12', 'http://127.0.0.1:39179', 1, '2026-12-29 15:26:46.639928+00');
INSERT INTO public.ingest_writer_leases VALUES ('f4d56fafc1dcfeb1', 'http://127.0.0.1:39179', 1, '2026-12-29 15:26:52.066047+00');
INSERT INTO public.ingest_writer_migration VALUES ('0001');
INSERT INTO public.ingest_writer_pipelines VALUES ('b6e4fa432e1c3c89', 5, 1, 1, 0, 1, 2, 19, 1, 14, 'd728f8d5b70b38cff23d8455e5ba14f73665f32517935a49def128769ab2a49c', NULL, NULL);
INSERT INTO public.ingest_writer_pipelines VALUES ('f4d56fafc1dcfeb1', 3, 2, 1, 0, 0, 0, 0, 0, 0, 'd728f8d5b70b38cff23d8455e5ba14f73665f32517935a49def128769ab2a49c', NULL, NULL);
INSERT INTO public.ingest_writer_pipelines VALUES ('f4f80df728f9f4e4', 3, 3, 1, 0, 0, 0, 0, 0, 0, 'd728f8d5b70b38cff23d8455e5ba14f73665f32517935a49def128769ab2a49c', NULL, '{"id": "0663c76b03df063314cb4e2fbb98d451", "started_at": "2026-12-29T15:26:45.321478Z", "row_count": 2, "complete": true, "incomplete_reasons": [], "hosts_missing": 0}');
INSERT INTO public.ingest_writer_pipelines VALUES ('d44953562b559d12', 3, 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL);
INSERT INTO public.ingest_writer_receipts VALUES ('b6e4fa432e1c3c89', 'e442aa87cafbd44ecd59567f34c8216d490f7868457a41062b4123d5f3bb7bff', '8225838f12c83eb92ec401156d5f936a58140c6de92018c0b526c96b9bfc9f95', '2026-12-29 15:26:39.382012+00');
INSERT INTO public.ingest_writer_replicas VALUES ('http://127.0.0.1:39179', '2026-12-29 15:26:51.538302+00', '{"b6e4fa432e1c3c89": [], "f4d56fafc1dcfeb1": [{"state": "running", "error": null}, {"state": "running", "error": null}], "f4f80df728f9f4e4": [], "d44953562b559d12": []}');
INSERT INTO public.ingest_writer_waiting_messages VALUES ('b6e4fa432e1c3c89', 5, '2026-12-29 15:26:39.382012+00', 2, 19, '\x92c4077b226e223a327dc4077b226e223a337d');
INSERT INTO public.query_runner_leases VALUES ('replica http://127.0.0.1:35363', 'http://127.0.0.1:35363', 1, '2026-12-29 15:26:52.393599+00');
INSERT INTO public.query_runner_migration VALUES ('0002');
INSERT INTO public.query_runner_runs VALUES ('0663c76a6af468b025493ff991951a55', '2026-12-29 15:26:35.299944+00', 'succeeded', 'admin', 'library/kept', NULL, '0513d7ca66b7da26', '339382bce01656cf1ddff872688587c1', 'http://127.0.0.1:35363', '{"id":"0663c76a6af468b025493ff991951a55","source":"library/kept","check":null,"author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:35.299944Z","duration_ms":3742,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"fetched_columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept","outcome":"answered","row_count":2,"truncated":false,"duration_ms":3748,"error":null}],"steps":[],"request":{"connection":{"name":"kept","type":"csv","path":"kept/sales.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select sku, qty from data","bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO public.query_runner_runs VALUES ('0663c76ad402ee369325cc597edb206e', '2026-12-29 15:26:42.184942+00', 'succeeded', '(headrace)', NULL, NULL, '3f64a668a730f064', '8a51363df477d49cdf213930d348a451', 'http://127.0.0.1:35363', '{"id":"0663c76ad402ee369325cc597edb206e","source":null,"check":null,"author":"(headrace)","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:42.184942Z","duration_ms":171,"error":null,"warnings":[],"columns":[{"name":"n","type":"integer"}],"fetched_columns":[{"name":"n","type":"integer"}],"row_count":3,"rows_excluded":0,"hosts":[{"host":"kept-polled","outcome":"answered","row_count":3,"truncated":false,"duration_ms":171,"error":null}],"steps":[],"request":{"connection":{"name":"kept-polled","type":"csv","path":"kept/polled.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select n from data where n >= $1 order by n","bound":[0],"values":{"after":0},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO public.query_runner_runs VALUES ('0663c76afcc7bfbbdb27991f0c6f1865', '2026-12-29 15:26:44.856767+00', 'succeeded', '(headrace)', NULL, NULL, '3f64a668a730f064', '067f520e93683f24ae014f4f1a4644f4', 'http://127.0.0.1:35363', '{"id":"0663c76afcc7bfbbdb27991f0c6f1865","source":null,"check":null,"author":"(headrace)","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:44.856767Z","duration_ms":59,"error":null,"warnings":[],"columns":[{"name":"n","type":"integer"}],"fetched_columns":[{"name":"n","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept-polled","outcome":"answered","row_count":2,"truncated":false,"duration_ms":34,"error":null}],"steps":[],"request":{"connection":{"name":"kept-polled","type":"csv","path":"kept/polled.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select n from data where n >= $1 order by n","bound":[0],"values":{"after":0},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO public.query_runner_runs VALUES ('0663c76b00234ec14aa345a97960c51e', '2026-12-29 15:26:45.076814+00', 'succeeded', '(headrace)', NULL, NULL, '3f64a668a730f064', '067f520e93683f24ae014f4f1a4644f4', 'http://127.0.0.1:35363', '{"id":"0663c76b00234ec14aa345a97960c51e","source":null,"check":null,"author":"(headrace)","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:45.076814Z","duration_ms":50,"error":null,"warnings":[],"columns":[{"name":"n","type":"integer"}],"fetched_columns":[{"name":"n","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept-polled","outcome":"answered","row_count":2,"truncated":false,"duration_ms":50,"error":null}],"steps":[],"request":{"connection":{"name":"kept-polled","type":"csv","path":"kept/polled.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select n from data where n >= $1 order by n","bound":[0],"values":{"after":0},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO public.query_runner_runs VALUES ('0663c76b1cc8d2b154147b8acd657339', '2026-12-29 15:26:46.954194+00', 'succeeded', 'admin', 'checks/kept/tills', 'kept', '0513d7ca66b7da26', 'e9892dac5d191accfbab1a460dba5502', 'http://127.0.0.1:35363', '{"id":"0663c76b1cc8d2b154147b8acd657339","source":"checks/kept/tills","check":"kept","author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:46.954194Z","duration_ms":81,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"fetched_columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept","outcome":"answered","row_count":2,"truncated":false,"duration_ms":29,"error":null}],"steps":[],"request":{"connection":{"name":"kept","type":"csv","path":"kept/sales.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select sku, qty from data","bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO public.query_runner_runs VALUES ('0663c76b1cc7d99e759a920588eecd48', '2026-12-29 15:26:46.953945+00', 'succeeded', 'admin', NULL, 'kept', '0513d7ca66b7da26', '526146f6fb7cf5c7a9877934168eaa7e', 'http://127.0.0.1:35363', '{"id":"0663c76b1cc7d99e759a920588eecd48","source":null,"check":"kept","author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:46.953945Z","duration_ms":3796,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"reason","type":"text"},{"name":"detail","type":"text"},{"name":"tills.qty","type":"integer"},{"name":"ledger.qty","type":"integer"},{"name":"tills._rows","type":"integer"},{"name":"ledger._rows","type":"integer"}],"fetched_columns":[],"row_count":0,"rows_excluded":0,"hosts":[{"host":"kept","source":"tills","outcome":"answered","row_count":2,"truncated":false,"duration_ms":29,"error":null},{"host":"kept","source":"ledger","outcome":"answered","row_count":2,"truncated":false,"duration_ms":3521,"error":null}],"steps":[],"request":{"connection":null,"query":null,"bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":{"verdict":"match","matched":2,"different":0,"missing":0,"unknown":0,"duplicate_keys":0},"source_runs":{"tills":"0663c76b1cc8d2b154147b8acd657339","ledger":"0663c76b1cc91223a3165e3b9d24a24d"}}');
INSERT INTO public.query_runner_runs VALUES ('0663c76b03df063314cb4e2fbb98d451', '2026-12-29 15:26:45.321478+00', 'succeeded', '(headrace)', NULL, NULL, '3f64a668a730f064', '067f520e93683f24ae014f4f1a4644f4', 'http://127.0.0.1:35363', '{"id":"0663c76b03df063314cb4e2fbb98d451","source":null,"check":null,"author":"(headrace)","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:45.321478Z","duration_ms":65,"error":null,"warnings":[],"columns":[{"name":"n","type":"integer"}],"fetched_columns":[{"name":"n","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept-polled","outcome":"answered","row_count":2,"truncated":false,"duration_ms":64,"error":null}],"steps":[],"request":{"connection":{"name":"kept-polled","type":"csv","path":"kept/polled.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select n from data where n >= $1 order by n","bound":[0],"values":{"after":0},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO public.query_runner_runs VALUES ('0663c76b1cc91223a3165e3b9d24a24d', '2026-12-29 15:26:46.954258+00', 'succeeded', 'admin', 'checks/kept/ledger', 'kept', '0513d7ca66b7da26', '16807d318b837a560e8ad34e9f018f1f', 'http://127.0.0.1:35363', '{"id":"0663c76b1cc91223a3165e3b9d24a24d","source":"checks/kept/ledger","check":"kept","author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:46.954258Z","duration_ms":3521,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"fetched_columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept","outcome":"answered","row_count":2,"truncated":false,"duration_ms":3521,"error":null}],"steps":[],"request":{"connection":{"name":"kept","type":"csv","path":"kept/sales.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select sku, qty from data","bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO public.query_runner_schedules VALUES ('e1f24e8ea0966968', '0 6 29 2 * Europe/Oslo', '2028-02-29 05:00:00+00', NULL, NULL, NULL);
INSERT INTO public.stream_window_leases VALUES ('replica http://127.0.0.1:34069', 'http://127.0.0.1:34069', 14, '2026-12-29 15:26:52.77758+00');
INSERT INTO public.stream_window_leases VALUES ('3271d60435db773d', 'http://127.0.0.1:34069', 1, '2026-12-29 15:26:52.836234+00');
INSERT INTO public.stream_window_migration VALUES ('0001');
INSERT INTO public.stream_window_rollup_parts VALUES ('3271d60435db773d', 'totals', 29975966, '61b26ef03dd13427', '4f53cda18c2baa0c', 18, 3, 0, false, 1, false, '{"76d09e7a5a5261bf": "exact"}', false, 0, '\xffffffffc00000001000000000000a000c000600050008000a000000000104000c00000008000800000004000800000004000000020000006000000004000000b8ffffff000001021000000030000000040000000000000016000000373664303965376135613532363162662e76616c7565000008000c0008000700080000000000000140000000100014000800060007000c00000010001000000000000106100000002000000004000000000000000800000069735f6f74686572000000000400040004000000ffffffffb800000014000000000000000c0016000600050008000c000c0000000003040018000000100000000000000000000a0018000c00040008000a0000005c0000001000000001000000000000000000000004000000000000000000000000000000000000000000000000000000010000000000000008000000000000000000000000000000080000000000000008000000000000000000000002000000010000000000000000000000000000000100000000000000000000000000000000000000000000000300000000000000ffffffff00000000', NULL);
INSERT INTO public.stream_window_rollup_parts VALUES ('3271d60435db773d', 'by_country', 29975966, '61b26ef03dd13427', '3ee75820ff3ee065', 18, 3, 0, false, 1, false, '{"0b635128125fc7fc": "approximate"}', false, 328, '\xffffffff300100001000000000000a000c000600050008000a000000000104000c0000000800080000000400080000000400000004000000d000000094000000480000000400000050ffffff000001021000000028000000040000000000000017000000306236333531323831323566633766632e6f6e655f696e00c0ffffff000000014000000090ffffff000001021000000030000000040000000000000016000000306236333531323831323566633766632e76616c7565000008000c0008000700080000000000000140000000d8ffffff00000105100000001800000004000000000000000700000067726f75702e3000c4ffffff100014000800060007000c00000010001000000000000106100000002000000004000000000000000800000069735f6f74686572000000000400040004000000ffffffff2801000014000000000000000c0016000600050008000c000c0000000003040018000000280000000000000000000a0018000c00040008000a000000ac0000001000000001000000000000000000000009000000000000000000000000000000000000000000000000000000010000000000000008000000000000000000000000000000080000000000000008000000000000001000000000000000020000000000000018000000000000000000000000000000180000000000000008000000000000002000000000000000000000000000000020000000000000000800000000000000000000000400000001000000000000000000000000000000010000000000000000000000000000000100000000000000000000000000000001000000000000000000000000000000000000000000000000000000020000004e4f00000000000002000000000000000100000000000000ffffffff00000000', '\xffffffff800000001000000000000a000c000600050008000a000000000104000c000000080008000000040008000000040000000100000014000000100014000800060007000c00000010001000000000000104100000002c000000040000000000000017000000306236333531323831323566633766632e736b65746368000400040004000000ffffffff9800000014000000000000000c0016000600050008000c000c0000000003040018000000180000000000000000000a0018000c00040008000a0000004c000000100000000100000000000000000000000300000000000000000000000000000000000000000000000000000008000000000000000800000000000000100000000000000000000000010000000100000000000000000000000000000000000000100000000201070d030802082f823b040aff8004ffffffff00000000');
INSERT INTO public.stream_window_streams VALUES ('3271d60435db773d', 'd1c878fbdda9b201/kept', '2026-12-29 15:26:34.643548+00', '[{"name": "country", "type": "text"}, {"name": "user", "type": "text"}]');
ALTER TABLE ONLY public.catalog_audit
    ADD CONSTRAINT catalog_audit_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.catalog_document
    ADD CONSTRAINT catalog_document_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY public.catalog_link
    ADD CONSTRAINT catalog_link_pkey PRIMARY KEY (kind, name, target_kind, target_name);
ALTER TABLE ONLY public.catalog_migration
    ADD CONSTRAINT catalog_migration_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.catalog_revision
    ADD CONSTRAINT catalog_revision_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.catalog_token
    ADD CONSTRAINT catalog_token_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ingest_writer_batch_contents
    ADD CONSTRAINT ingest_writer_batch_contents_pkey PRIMARY KEY (pipeline_id, number);
ALTER TABLE ONLY public.ingest_writer_batches
    ADD CONSTRAINT ingest_writer_batches_pkey PRIMARY KEY (pipeline_id, number);
ALTER TABLE ONLY public.ingest_writer_dead_letters
    ADD CONSTRAINT ingest_writer_dead_letters_pkey PRIMARY KEY (pipeline_id, number);
ALTER TABLE ONLY public.ingest_writer_lanes
    ADD CONSTRAINT ingest_writer_lanes_pkey PRIMARY KEY (pipeline_id, lane);
ALTER TABLE ONLY public.ingest_writer_leases
    ADD CONSTRAINT ingest_writer_leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.ingest_writer_migration
    ADD CONSTRAINT ingest_writer_migration_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.ingest_writer_pipelines
    ADD CONSTRAINT ingest_writer_pipelines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ingest_writer_receipts
    ADD CONSTRAINT ingest_writer_receipts_pkey PRIMARY KEY (pipeline_id, key_digest);
ALTER TABLE ONLY public.ingest_writer_replicas
    ADD CONSTRAINT ingest_writer_replicas_pkey PRIMARY KEY (url);
ALTER TABLE ONLY public.ingest_writer_waiting_messages
    ADD CONSTRAINT ingest_writer_waiting_messages_pkey PRIMARY KEY (pipeline_id, number);
ALTER TABLE ONLY public.query_runner_leases
    ADD CONSTRAINT query_runner_leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.query_runner_migration
    ADD CONSTRAINT query_runner_migration_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.query_runner_runs
    ADD CONSTRAINT query_runner_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.query_runner_schedules
    ADD CONSTRAINT query_runner_schedules_pkey PRIMARY KEY (check_id);
ALTER TABLE ONLY public.query_runner_webhook_calls
    ADD CONSTRAINT query_runner_webhook_calls_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.stream_window_leases
    ADD CONSTRAINT stream_window_leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.stream_window_migration
    ADD CONSTRAINT stream_window_migration_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.stream_window_rollup_parts
    ADD CONSTRAINT stream_window_rollup_parts_pkey PRIMARY KEY (stream_id, rollup, minute, id);
ALTER TABLE ONLY public.stream_window_streams
    ADD CONSTRAINT stream_window_streams_pkey PRIMARY KEY (id);
CREATE INDEX catalog_link_by_target ON public.catalog_link USING btree (target_kind, target_name);
CREATE UNIQUE INDEX catalog_token_by_hash ON public.catalog_token USING btree (sha256);
CREATE INDEX catalog_token_by_user ON public.catalog_token USING btree (user_name);
CREATE INDEX ix_ingest_writer_receipts_received_at ON public.ingest_writer_receipts USING btree (received_at);
CREATE INDEX ix_stream_window_rollup_parts_minute ON public.stream_window_rollup_parts USING btree (minute);
CREATE INDEX query_runner_runs_by_check ON public.query_runner_runs USING btree (check_name, id);
CREATE INDEX query_runner_runs_by_identity ON public.query_runner_runs USING btree (identity, id);
CREATE INDEX query_runner_runs_by_source ON public.query_runner_runs USING btree (source, id);
CREATE INDEX query_runner_runs_by_status ON public.query_runner_runs USING btree (status, id);
ALTER TABLE ONLY public.ingest_writer_batch_contents
    ADD CONSTRAINT ingest_writer_batch_contents_pipeline_id_number_fkey FOREIGN KEY (pipeline_id, number) REFERENCES public.ingest_writer_batches(pipeline_id, number) ON DELETE CASCADE;
ALTER TABLE ONLY public.ingest_writer_batches
    ADD CONSTRAINT ingest_writer_batches_pipeline_id_fkey FOREIGN KEY (pipeline_id) REFERENCES public.ingest_writer_pipelines(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.ingest_writer_dead_letters
    ADD CONSTRAINT ingest_writer_dead_letters_pipeline_id_fkey FOREIGN KEY (pipeline_id) REFERENCES public.ingest_writer_pipelines(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.ingest_writer_lanes
    ADD CONSTRAINT ingest_writer_lanes_pipeline_id_fkey FOREIGN KEY (pipeline_id) REFERENCES public.ingest_writer_pipelines(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.ingest_writer_receipts
    ADD CONSTRAINT ingest_writer_receipts_pipeline_id_fkey FOREIGN KEY (pipeline_id) REFERENCES public.ingest_writer_pipelines(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.ingest_writer_waiting_messages
    ADD CONSTRAINT ingest_writer_waiting_messages_pipeline_id_fkey FOREIGN KEY (pipeline_id) REFERENCES public.ingest_writer_pipelines(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.query_runner_webhook_calls
    ADD CONSTRAINT query_runner_webhook_calls_check_id_fkey FOREIGN KEY (check_id) REFERENCES public.query_runner_schedules(check_id) ON DELETE CASCADE;
