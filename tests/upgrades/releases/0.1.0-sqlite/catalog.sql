BEGIN TRANSACTION;
CREATE TABLE catalog_audit (
	revision BIGINT NOT NULL, 
	at DATETIME NOT NULL, 
	user_name TEXT NOT NULL, 
	action TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	fields JSON NOT NULL, 
	request_id TEXT, 
	PRIMARY KEY (revision)
);
INSERT INTO "catalog_audit" VALUES(1,'2026-12-29 15:25:58.907115','admin','create','groups','kept-analysts','[]','76038c8b98038795');
INSERT INTO "catalog_audit" VALUES(2,'2026-12-29 15:25:58.925540','admin','create','users','t4c165bab64','[]','021399c72f61f2b3');
INSERT INTO "catalog_audit" VALUES(3,'2026-12-29 15:25:58.940430','admin','create','tokens','t4c165bab64/c3216c2fcce5','[]','778b0b6c8c5b7764');
INSERT INTO "catalog_audit" VALUES(4,'2026-12-29 15:25:58.955053','admin','create','groups','kept-viewers','[]','952972cfa86a9ca5');
INSERT INTO "catalog_audit" VALUES(5,'2026-12-29 15:25:58.973904','admin','create','users','t293a115bc2','[]','aec76b34c3d6c8b7');
INSERT INTO "catalog_audit" VALUES(6,'2026-12-29 15:25:58.987070','admin','create','tokens','t293a115bc2/f72ab34970f9','[]','b0af6a0d99a25fd6');
INSERT INTO "catalog_audit" VALUES(7,'2026-12-29 15:25:59.178493','admin','create','groups','kept','[]','7d6c5b47df2b1294');
INSERT INTO "catalog_audit" VALUES(8,'2026-12-29 15:25:59.192913','admin','create','users','kept','[]','dd9381f8e7d45896');
INSERT INTO "catalog_audit" VALUES(9,'2026-12-29 15:25:59.211941','admin','create','connections','kept','[]','6aa0a8aca0424dd4');
INSERT INTO "catalog_audit" VALUES(10,'2026-12-29 15:25:59.228671','admin','create','connections','kept-bus','[]','6d9935be1de2f72d');
INSERT INTO "catalog_audit" VALUES(11,'2026-12-29 15:25:59.242595','admin','create','connections','kept-live','[]','3e366f13cd0b94d4');
INSERT INTO "catalog_audit" VALUES(12,'2026-12-29 15:25:59.254577','admin','create','locations','kept','[]','3366d251596b4362');
INSERT INTO "catalog_audit" VALUES(13,'2026-12-29 15:25:59.267340','admin','create','library/collections','kept','[]','b29f4e8040a10e27');
INSERT INTO "catalog_audit" VALUES(14,'2026-12-29 15:25:59.278895','admin','create','library/variables','kept','[]','a0dec2990d607462');
INSERT INTO "catalog_audit" VALUES(15,'2026-12-29 15:25:59.290944','admin','create','library/sources','kept','[]','0b5349c62b587829');
INSERT INTO "catalog_audit" VALUES(16,'2026-12-29 15:25:59.306371','admin','create','checks','kept','[]','2b8d824f885e8730');
INSERT INTO "catalog_audit" VALUES(17,'2026-12-29 15:25:59.319327','admin','create','streams','kept','[]','7faf6ccaf1a4e487');
INSERT INTO "catalog_audit" VALUES(18,'2026-12-29 15:25:59.332085','admin','create','pipelines','kept','[]','653053fc84b91367');
INSERT INTO "catalog_audit" VALUES(19,'2026-12-29 15:26:01.826854','admin','update','pipelines','kept','["paused"]','914e169e0589ddd8');
INSERT INTO "catalog_audit" VALUES(20,'2026-12-29 15:26:02.122929','admin','create','pipelines','kept-orders','[]','8d18f3c6eae77a2b');
INSERT INTO "catalog_audit" VALUES(21,'2026-12-29 15:26:02.667043','admin','create','connections','kept-polled','[]','f90c51678a59f5a9');
INSERT INTO "catalog_audit" VALUES(22,'2026-12-29 15:26:02.681795','admin','create','pipelines','kept-polled','[]','29d1c425c4e348c7');
INSERT INTO "catalog_audit" VALUES(23,'2026-12-29 15:26:03.209392','admin','update','pipelines','kept-polled','["paused"]','d064c7383085f7c3');
INSERT INTO "catalog_audit" VALUES(24,'2026-12-29 15:26:03.263839','admin','create','pipelines','kept-unanswered','[]','b2a7d3c84407690d');
INSERT INTO "catalog_audit" VALUES(25,'2026-12-29 15:26:03.355482','admin','update','pipelines','kept-unanswered','["paused"]','c51f77b26f974f74');
INSERT INTO "catalog_audit" VALUES(26,'2026-12-29 15:26:03.413060','admin','create','connections','kept-api','[]','531da5dd6626d5b2');
INSERT INTO "catalog_audit" VALUES(27,'2026-12-29 15:26:03.438655','admin','update','checks','kept','["schedule"]','3cfebf4408042845');
CREATE TABLE catalog_document (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	id TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	body JSON NOT NULL, 
	secrets JSON NOT NULL, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "catalog_document" VALUES('users','admin','admin',1,'{"name": "admin", "description": "", "groups": [], "admin": true}','{}');
INSERT INTO "catalog_document" VALUES('groups','kept-analysts','6203c93168a41c34',1,'{"name": "kept-analysts", "description": ""}','{}');
INSERT INTO "catalog_document" VALUES('users','t4c165bab64','aaa9c4ca2a242c4c',1,'{"name": "t4c165bab64", "description": "", "groups": ["kept-analysts"], "admin": false}','{}');
INSERT INTO "catalog_document" VALUES('groups','kept-viewers','e2f65ce733f888e7',1,'{"name": "kept-viewers", "description": ""}','{}');
INSERT INTO "catalog_document" VALUES('users','t293a115bc2','ec92ccc9d2416a5c',1,'{"name": "t293a115bc2", "description": "", "groups": ["kept-viewers"], "admin": false}','{}');
INSERT INTO "catalog_document" VALUES('groups','kept','2db1f6594382436f',1,'{"name": "kept", "description": "Has no access"}','{}');
INSERT INTO "catalog_document" VALUES('users','kept','dac9be8cce972639',1,'{"name": "kept", "description": "", "groups": ["kept"], "admin": false}','{}');
INSERT INTO "catalog_document" VALUES('connections','kept','ebc2a4bb90b45318',1,'{"name": "kept", "description": "", "type": "csv", "groups": {"kept-analysts": "query", "kept-viewers": "view"}, "secrets_set": [], "path": "kept/sales.csv", "column_types": {}, "null_values": [], "decimal_mark": null, "date_order": null, "header_row": null, "footer_rows": null, "delimiter": null, "quote": null, "encoding": null}','{}');
INSERT INTO "catalog_document" VALUES('connections','kept-bus','9a3c84aac4fe549c',1,'{"name": "kept-bus", "description": "", "type": "kafka", "groups": {"kept-analysts": "query", "kept-viewers": "view"}, "secrets_set": [], "bootstrap_servers": "127.0.0.1:21401", "tls": false, "ca_certificate": null, "client_certificate": null, "sasl_mechanism": null, "user": null, "connect_timeout_seconds": 10.0}','{}');
INSERT INTO "catalog_document" VALUES('connections','kept-live','43587e0e06f8b630',1,'{"name": "kept-live", "description": "", "type": "tidepool", "groups": {"kept-analysts": "query", "kept-viewers": "view"}, "secrets_set": ["token"], "url": "http://127.0.0.1:21956", "allow_http": true}','{"token": "gAAAAABrM9EH4Z82doOtA0HO8OIlnYjaYGxvVVDQEMh3dOO1IDTxEKY2Dwo1dIDr8zXevo0GbbB3ogK5P18hE7bUSzeAEHB6pwtu3eIPG2Un1TEBQ3W9dZEbeMowiDRwHmtBqdw322FO"}');
INSERT INTO "catalog_document" VALUES('locations','kept','63f9e0bfdb568044',1,'{"name": "kept", "description": "", "properties": {"db_host": "127.0.0.1", "store_id": "00501"}}','{}');
INSERT INTO "catalog_document" VALUES('library/collections','kept','a57f976ca225f9c3',1,'{"name": "kept", "description": "", "hosts": ["127.0.0.1"]}','{}');
INSERT INTO "catalog_document" VALUES('library/variables','kept','ff97e46d58b21b30',1,'{"name": "kept", "description": "", "type": "decimal", "value": "0.250"}','{}');
INSERT INTO "catalog_document" VALUES('library/sources','kept','e809be176afc49db',1,'{"name": "kept", "description": "", "connection": "kept", "query": "select sku, qty from data", "parameters": {}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}','{}');
INSERT INTO "catalog_document" VALUES('streams','kept','59d81eebfc9fe1e2',1,'{"name": "kept", "description": "", "connection": "kept-bus", "topic": "kept", "row_budget": 5000000, "max_events_per_second": 20000, "sample_by": "key", "pinned": false, "columns": null, "rollups": {"by_country": {"group_by": ["country"], "measures": {"users": {"op": "distinct", "column": "user", "exact": false}}}}}','{}');
INSERT INTO "catalog_document" VALUES('pipelines','kept','1a43e6fa227a43ec',2,'{"name": "kept", "description": "", "input": {"type": "http"}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": true}','{}');
INSERT INTO "catalog_document" VALUES('pipelines','kept-orders','4e0dfad034d77c80',1,'{"name": "kept-orders", "description": "", "input": {"type": "kafka", "connection": "kept-bus", "topic": "kept-orders", "start": "earliest", "skip_tombstones": false}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": false}','{}');
INSERT INTO "catalog_document" VALUES('connections','kept-polled','d02f869b17c81b56',1,'{"name": "kept-polled", "description": "", "type": "csv", "groups": {}, "secrets_set": [], "path": "kept/polled.csv", "column_types": {}, "null_values": [], "decimal_mark": null, "date_order": null, "header_row": null, "footer_rows": null, "delimiter": null, "quote": null, "encoding": null}','{}');
INSERT INTO "catalog_document" VALUES('pipelines','kept-polled','2c40e89c6d6937f1',2,'{"name": "kept-polled", "description": "", "input": {"type": "source", "source": {"name": null, "description": "", "connection": "kept-polled", "query": "select n from data where n >= {{ after }} order by n", "parameters": {"after": {"type": "integer", "list": false, "allowed": null, "description": "", "default": 0}}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}, "values": {}, "time_zone": "UTC", "every_seconds": 0.2, "mode": "incremental", "cursor": {"column": "n", "parameter": "after"}}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": true}','{}');
INSERT INTO "catalog_document" VALUES('pipelines','kept-unanswered','1fdbf89fb6b6ba9f',2,'{"name": "kept-unanswered", "description": "", "input": {"type": "http"}, "buffer": {"seconds": 0.0, "max_messages": 5000}, "output": {"type": "tidepool", "connection": "kept-live", "table": "kept", "columns": [{"name": "n", "type": "bigint", "field": null, "nullable": false, "on_missing": null, "message": false}], "on_extra_fields": "ignore", "retry_seconds": 30.0, "timeout_seconds": 30.0}, "paused": true}','{}');
INSERT INTO "catalog_document" VALUES('connections','kept-api','527dd66a0600ebb7',1,'{"name": "kept-api", "description": "", "type": "rest", "groups": {}, "secrets_set": [], "connect_timeout_seconds": 10.0, "url": "http://127.0.0.1:21956", "token_header": null, "user": null, "headers": {"X-Key": "header-of-the-stored-folders"}, "allow_http": true, "ca_certificate": null, "post_paths": [], "probe_path": null}','{}');
INSERT INTO "catalog_document" VALUES('checks','kept','6b62d3c6150d4604',2,'{"name": "kept", "description": "", "sources": {"tills": {"name": null, "description": "", "connection": "kept", "query": "select sku, qty from data", "parameters": {}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}, "ledger": {"name": null, "description": "", "connection": "kept", "query": "select sku, qty from data", "parameters": {}, "recodes": {}, "collection": null, "normalise": [], "filters": [], "summarise": null, "timeout_seconds": 60.0, "max_rows": 1000000}}, "compare": {"keys": ["sku"], "values": [{"column": "qty", "aggregate": null, "tolerance": null, "relative_tolerance": null}]}, "schedule": {"cron": "0 6 29 2 *", "time_zone": "Europe/Oslo", "values": {}, "webhook": "http://127.0.0.1:21956/webhook-of-the-stored-folders"}}','{}');
CREATE TABLE catalog_link (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	target_kind TEXT NOT NULL, 
	target_name TEXT NOT NULL, 
	PRIMARY KEY (kind, name, target_kind, target_name)
);
INSERT INTO "catalog_link" VALUES('users','t4c165bab64','groups','kept-analysts');
INSERT INTO "catalog_link" VALUES('users','t293a115bc2','groups','kept-viewers');
INSERT INTO "catalog_link" VALUES('users','kept','groups','kept');
INSERT INTO "catalog_link" VALUES('connections','kept','groups','kept-analysts');
INSERT INTO "catalog_link" VALUES('connections','kept','groups','kept-viewers');
INSERT INTO "catalog_link" VALUES('connections','kept-bus','groups','kept-analysts');
INSERT INTO "catalog_link" VALUES('connections','kept-bus','groups','kept-viewers');
INSERT INTO "catalog_link" VALUES('connections','kept-live','groups','kept-analysts');
INSERT INTO "catalog_link" VALUES('connections','kept-live','groups','kept-viewers');
INSERT INTO "catalog_link" VALUES('library/sources','kept','connections','kept');
INSERT INTO "catalog_link" VALUES('streams','kept','connections','kept-bus');
INSERT INTO "catalog_link" VALUES('pipelines','kept','connections','kept-live');
INSERT INTO "catalog_link" VALUES('pipelines','kept-orders','connections','kept-live');
INSERT INTO "catalog_link" VALUES('pipelines','kept-orders','connections','kept-bus');
INSERT INTO "catalog_link" VALUES('pipelines','kept-polled','connections','kept-live');
INSERT INTO "catalog_link" VALUES('pipelines','kept-polled','connections','kept-polled');
INSERT INTO "catalog_link" VALUES('pipelines','kept-unanswered','connections','kept-live');
INSERT INTO "catalog_link" VALUES('checks','kept','connections','kept');
CREATE TABLE catalog_migration (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT catalog_migration_pkc PRIMARY KEY (version_num)
);
INSERT INTO "catalog_migration" VALUES('0001');
CREATE TABLE catalog_revision (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "catalog_revision" VALUES(1,27);
CREATE TABLE catalog_token (
	id TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	description TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME, 
	PRIMARY KEY (id)
);
INSERT INTO "catalog_token" VALUES('c3216c2fcce5','t4c165bab64','b1c7c54358114f34050749443bf7f0058db4ce84bcf160a03b38ef79cfc8a680','','2026-12-29 15:25:58.938010',NULL);
INSERT INTO "catalog_token" VALUES('f72ab34970f9','t293a115bc2','c44b1ba13c4ce5dec7bebe1410dc883d9856f6b5cb8d57c4101af73052fdb3a9','','2026-12-29 15:25:58.985477',NULL);
CREATE INDEX catalog_link_by_target ON catalog_link (target_kind, target_name);
CREATE UNIQUE INDEX catalog_token_by_hash ON catalog_token (sha256);
CREATE INDEX catalog_token_by_user ON catalog_token (user_name);
COMMIT;
