BEGIN TRANSACTION;
CREATE TABLE ingest_writer_batch_contents (
	pipeline_id TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	body BLOB NOT NULL, 
	messages BLOB NOT NULL, 
	PRIMARY KEY (pipeline_id, number), 
	FOREIGN KEY(pipeline_id, number) REFERENCES ingest_writer_batches (pipeline_id, number) ON DELETE CASCADE
);
INSERT INTO "ingest_writer_batch_contents" VALUES('1fdbf89fb6b6ba9f',3,X'7B226E223A33307D0A',X'91C4087B226E223A33307D');
CREATE TABLE ingest_writer_batches (
	pipeline_id TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	lane TEXT NOT NULL, 
	place BIGINT NOT NULL, 
	first_row INTEGER NOT NULL, 
	row_count INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	table_name TEXT NOT NULL, 
	replaces_table BOOLEAN NOT NULL, 
	sent_at DATETIME, 
	sent_with TEXT, 
	keys_before BIGINT, 
	PRIMARY KEY (pipeline_id, number), 
	FOREIGN KEY(pipeline_id) REFERENCES ingest_writer_pipelines (id) ON DELETE CASCADE
);
INSERT INTO "ingest_writer_batches" VALUES('1fdbf89fb6b6ba9f',3,'posted',3,0,1,'kept-unanswered:3e03ab8bea42005f:3','kept',0,'2026-12-29 15:26:03.310896','e524fdc8200b7145922946fc54ad883c60a52195953e563635a7a6475dd54a7e',3);
CREATE TABLE ingest_writer_dead_letters (
	pipeline_id TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	created_at DATETIME NOT NULL, 
	row_count INTEGER NOT NULL, 
	byte_count BIGINT NOT NULL, 
	cause JSON NOT NULL, 
	messages BLOB NOT NULL, 
	PRIMARY KEY (pipeline_id, number), 
	FOREIGN KEY(pipeline_id) REFERENCES ingest_writer_pipelines (id) ON DELETE CASCADE
);
INSERT INTO "ingest_writer_dead_letters" VALUES('1a43e6fa227a43ec',3,'2026-12-29 15:26:00.303748',1,14,'{"code": "not_mapped", "detail": "Set aside: column n: expected a whole number of 64 bits, got \"one\".", "problems": [{"message": "expected a whole number of 64 bits, got \"one\"", "row": 0, "column": "n"}]}',X'91C40B7B226E223A226F6E65227D');
CREATE TABLE ingest_writer_lanes (
	pipeline_id TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	epoch BIGINT DEFAULT '0' NOT NULL, 
	position JSON, 
	PRIMARY KEY (pipeline_id, lane), 
	FOREIGN KEY(pipeline_id) REFERENCES ingest_writer_pipelines (id) ON DELETE CASCADE
);
INSERT INTO "ingest_writer_lanes" VALUES('1a43e6fa227a43ec','posted',1,NULL);
INSERT INTO "ingest_writer_lanes" VALUES('4e0dfad034d77c80','posted',1,NULL);
INSERT INTO "ingest_writer_lanes" VALUES('4e0dfad034d77c80','topic/kept-orders/0',2,'{"offset": 2, "topic_id": "a897b05a525545359b544168d5b36455"}');
INSERT INTO "ingest_writer_lanes" VALUES('2c40e89c6d6937f1','source',1,'{"input_digest": "84b4ef21c3942b9e", "ran_at": "2026-12-29T15:26:03.140625Z", "cursors": {"n": {"kept-polled": {"value": 21, "ties": ["34adf58332a5cad0", "34adf58332a5cad0"]}}}}');
INSERT INTO "ingest_writer_lanes" VALUES('2c40e89c6d6937f1','posted',2,NULL);
INSERT INTO "ingest_writer_lanes" VALUES('1fdbf89fb6b6ba9f','posted',2,NULL);
CREATE TABLE ingest_writer_leases (
	name TEXT NOT NULL, 
	owner_url TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "ingest_writer_leases" VALUES('1a43e6fa227a43ec','http://127.0.0.1:40495',1,'2026-12-29 15:26:01.880319');
INSERT INTO "ingest_writer_leases" VALUES('4e0dfad034d77c80','http://127.0.0.1:40495',1,'2026-12-29 15:26:05.255813');
INSERT INTO "ingest_writer_leases" VALUES('2c40e89c6d6937f1','http://127.0.0.1:40495',1,'2026-12-29 15:26:03.252052');
INSERT INTO "ingest_writer_leases" VALUES('1fdbf89fb6b6ba9f','http://127.0.0.1:40495',1,'2026-12-29 15:26:03.411799');
CREATE TABLE ingest_writer_migration (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT ingest_writer_migration_pkc PRIMARY KEY (version_num)
);
INSERT INTO "ingest_writer_migration" VALUES('0001');
CREATE TABLE ingest_writer_pipelines (
	id TEXT NOT NULL, 
	last_number BIGINT DEFAULT '0' NOT NULL, 
	rows_written BIGINT DEFAULT '0' NOT NULL, 
	batches_written BIGINT DEFAULT '0' NOT NULL, 
	rows_skipped BIGINT DEFAULT '0' NOT NULL, 
	rows_dead_lettered BIGINT DEFAULT '0' NOT NULL, 
	waiting_rows BIGINT DEFAULT '0' NOT NULL, 
	waiting_bytes BIGINT DEFAULT '0' NOT NULL, 
	dead_rows BIGINT DEFAULT '0' NOT NULL, 
	dead_bytes BIGINT DEFAULT '0' NOT NULL, 
	credential TEXT, 
	last_refusal JSON, 
	last_run JSON, 
	PRIMARY KEY (id)
);
INSERT INTO "ingest_writer_pipelines" VALUES('1a43e6fa227a43ec',5,1,1,0,1,2,19,1,14,'e524fdc8200b7145922946fc54ad883c60a52195953e563635a7a6475dd54a7e',NULL,NULL);
INSERT INTO "ingest_writer_pipelines" VALUES('4e0dfad034d77c80',3,2,1,0,0,0,0,0,0,'e524fdc8200b7145922946fc54ad883c60a52195953e563635a7a6475dd54a7e',NULL,NULL);
INSERT INTO "ingest_writer_pipelines" VALUES('2c40e89c6d6937f1',3,3,1,0,0,0,0,0,0,'e524fdc8200b7145922946fc54ad883c60a52195953e563635a7a6475dd54a7e',NULL,'{"id": "0663c768807e0aff0b8142efd119cae8", "started_at": "2026-12-29T15:26:03.157002Z", "row_count": 2, "complete": true, "incomplete_reasons": [], "hosts_missing": 0}');
INSERT INTO "ingest_writer_pipelines" VALUES('1fdbf89fb6b6ba9f',3,0,0,0,0,0,0,0,0,NULL,NULL,NULL);
CREATE TABLE ingest_writer_receipts (
	pipeline_id TEXT NOT NULL, 
	key_digest TEXT NOT NULL, 
	messages_digest TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	PRIMARY KEY (pipeline_id, key_digest), 
	FOREIGN KEY(pipeline_id) REFERENCES ingest_writer_pipelines (id) ON DELETE CASCADE
);
INSERT INTO "ingest_writer_receipts" VALUES('1a43e6fa227a43ec','e442aa87cafbd44ecd59567f34c8216d490f7868457a41062b4123d5f3bb7bff','8225838f12c83eb92ec401156d5f936a58140c6de92018c0b526c96b9bfc9f95','2026-12-29 15:26:01.916300');
CREATE TABLE ingest_writer_replicas (
	url TEXT NOT NULL, 
	reported_at DATETIME NOT NULL, 
	conditions JSON NOT NULL, 
	PRIMARY KEY (url)
);
CREATE TABLE ingest_writer_waiting_messages (
	pipeline_id TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	received_at DATETIME NOT NULL, 
	row_count INTEGER NOT NULL, 
	byte_count BIGINT NOT NULL, 
	messages BLOB NOT NULL, 
	PRIMARY KEY (pipeline_id, number), 
	FOREIGN KEY(pipeline_id) REFERENCES ingest_writer_pipelines (id) ON DELETE CASCADE
);
INSERT INTO "ingest_writer_waiting_messages" VALUES('1a43e6fa227a43ec',5,'2026-12-29 15:26:01.916300',2,19,X'92C4077B226E223A327DC4077B226E223A337D');
CREATE INDEX ix_ingest_writer_receipts_received_at ON ingest_writer_receipts (received_at);
COMMIT;
