BEGIN TRANSACTION;
CREATE TABLE query_runner_leases (
	name TEXT NOT NULL, 
	owner_url TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE query_runner_migration (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT query_runner_migration_pkc PRIMARY KEY (version_num)
);
INSERT INTO "query_runner_migration" VALUES('0002');
CREATE TABLE query_runner_runs (
	id TEXT NOT NULL, 
	started_at DATETIME NOT NULL, 
	status TEXT NOT NULL, 
	author TEXT NOT NULL, 
	source TEXT, 
	check_name TEXT, 
	connection_ids TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	replica_url TEXT NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "query_runner_runs" VALUES('0663c768556c709aa374ce087f101286','2026-12-29 15:26:00.334448','succeeded','admin','library/kept',NULL,'ebc2a4bb90b45318','19f6b3ad37bb6a61a68a83c451912ba8','http://127.0.0.1:41083','{"id":"0663c768556c709aa374ce087f101286","source":"library/kept","check":null,"author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:00.334448Z","duration_ms":1442,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"fetched_columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept","outcome":"answered","row_count":2,"truncated":false,"duration_ms":1441,"error":null}],"steps":[],"request":{"connection":{"name":"kept","type":"csv","path":"kept/sales.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select sku, qty from data","bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO "query_runner_runs" VALUES('0663c7687a4b2b2f79705e13d61b3e1b','2026-12-29 15:26:02.750763','succeeded','(headrace)',NULL,NULL,'d02f869b17c81b56','7e2e835bcfb86faae4e2247537f14fdd','http://127.0.0.1:41083','{"id":"0663c7687a4b2b2f79705e13d61b3e1b","source":null,"check":null,"author":"(headrace)","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:02.750763Z","duration_ms":40,"error":null,"warnings":[],"columns":[{"name":"n","type":"integer"}],"fetched_columns":[{"name":"n","type":"integer"}],"row_count":3,"rows_excluded":0,"hosts":[{"host":"kept-polled","outcome":"answered","row_count":3,"truncated":false,"duration_ms":40,"error":null}],"steps":[],"request":{"connection":{"name":"kept-polled","type":"csv","path":"kept/polled.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select n from data where n >= $1 order by n","bound":[0],"values":{"after":0},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO "query_runner_runs" VALUES('0663c768807e0aff0b8142efd119cae8','2026-12-29 15:26:03.157002','succeeded','(headrace)',NULL,NULL,'d02f869b17c81b56','fdf8852587e13a795def16e50e7db3fa','http://127.0.0.1:41083','{"id":"0663c768807e0aff0b8142efd119cae8","source":null,"check":null,"author":"(headrace)","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:03.157002Z","duration_ms":26,"error":null,"warnings":[],"columns":[{"name":"n","type":"integer"}],"fetched_columns":[{"name":"n","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept-polled","outcome":"answered","row_count":2,"truncated":false,"duration_ms":22,"error":null}],"steps":[],"request":{"connection":{"name":"kept-polled","type":"csv","path":"kept/polled.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select n from data where n >= $1 order by n","bound":[0],"values":{"after":0},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO "query_runner_runs" VALUES('0663c768850ce5ac199b13b66bec9a69','2026-12-29 15:26:03.455717','succeeded','admin',NULL,'kept','ebc2a4bb90b45318','2bdbe015be8c60bf195ea5eeffa9e26d','http://127.0.0.1:41083','{"id":"0663c768850ce5ac199b13b66bec9a69","source":null,"check":"kept","author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:03.455717Z","duration_ms":801,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"reason","type":"text"},{"name":"detail","type":"text"},{"name":"tills.qty","type":"integer"},{"name":"ledger.qty","type":"integer"},{"name":"tills._rows","type":"integer"},{"name":"ledger._rows","type":"integer"}],"fetched_columns":[],"row_count":0,"rows_excluded":0,"hosts":[{"host":"kept","source":"tills","outcome":"answered","row_count":2,"truncated":false,"duration_ms":6,"error":null},{"host":"kept","source":"ledger","outcome":"answered","row_count":2,"truncated":false,"duration_ms":757,"error":null}],"steps":[],"request":{"connection":null,"query":null,"bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":{"verdict":"match","matched":2,"different":0,"missing":0,"unknown":0,"duplicate_keys":0},"source_runs":{"tills":"0663c768850da5ddb1f32f870e053103","ledger":"0663c768850de505156c9323f2844137"}}');
INSERT INTO "query_runner_runs" VALUES('0663c768850da5ddb1f32f870e053103','2026-12-29 15:26:03.455909','succeeded','admin','checks/kept/tills','kept','ebc2a4bb90b45318','78c1dc0eac0521c130b969b02180e688','http://127.0.0.1:41083','{"id":"0663c768850da5ddb1f32f870e053103","source":"checks/kept/tills","check":"kept","author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:03.455909Z","duration_ms":6,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"fetched_columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept","outcome":"answered","row_count":2,"truncated":false,"duration_ms":6,"error":null}],"steps":[],"request":{"connection":{"name":"kept","type":"csv","path":"kept/sales.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select sku, qty from data","bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
INSERT INTO "query_runner_runs" VALUES('0663c768850de505156c9323f2844137','2026-12-29 15:26:03.455973','succeeded','admin','checks/kept/ledger','kept','ebc2a4bb90b45318','19548433ff933a710b3095f6ba8efb0e','http://127.0.0.1:41083','{"id":"0663c768850de505156c9323f2844137","source":"checks/kept/ledger","check":"kept","author":"admin","status":"succeeded","complete":true,"incomplete_reasons":[],"started_at":"2026-12-29T15:26:03.455973Z","duration_ms":756,"error":null,"warnings":[],"columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"fetched_columns":[{"name":"sku","type":"text"},{"name":"qty","type":"integer"}],"row_count":2,"rows_excluded":0,"hosts":[{"host":"kept","outcome":"answered","row_count":2,"truncated":false,"duration_ms":757,"error":null}],"steps":[],"request":{"connection":{"name":"kept","type":"csv","path":"kept/sales.csv","column_types":{},"null_values":[],"decimal_mark":null,"date_order":null,"header_row":null,"footer_rows":null,"delimiter":null,"quote":null,"encoding":null},"query":"select sku, qty from data","bound":[],"values":{},"time_zone":"UTC","only_hosts":null},"window":null,"comparison":null,"source_runs":{}}');
CREATE TABLE query_runner_schedules (
	check_id TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	last_run_id TEXT, 
	verdict TEXT, 
	webhook_error TEXT, 
	PRIMARY KEY (check_id)
);
INSERT INTO "query_runner_schedules" VALUES('6b62d3c6150d4604','0 6 29 2 * Europe/Oslo','2028-02-29 05:00:00.000000',NULL,NULL,NULL);
CREATE TABLE query_runner_webhook_calls (
	run_id TEXT NOT NULL, 
	check_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	attempt_at DATETIME NOT NULL, 
	PRIMARY KEY (run_id), 
	FOREIGN KEY(check_id) REFERENCES query_runner_schedules (check_id) ON DELETE CASCADE
);
CREATE INDEX query_runner_runs_by_status ON query_runner_runs (status, id);
CREATE INDEX query_runner_runs_by_identity ON query_runner_runs (identity, id);
CREATE INDEX query_runner_runs_by_check ON query_runner_runs (check_name, id);
CREATE INDEX query_runner_runs_by_source ON query_runner_runs (source, id);
COMMIT;
